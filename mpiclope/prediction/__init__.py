"""Labels for new rows, from a stored run."""
