"""What the driver works with: the rows' layouts, one rank's clusters, pacing and checkpoints."""
