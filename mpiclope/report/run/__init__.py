"""How a CLOPE run is shown."""
