"""How a k-means run is shown."""
