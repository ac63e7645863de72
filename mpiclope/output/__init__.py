"""What a run leaves behind: its HDF5 file, its labels, and text that is safe to show."""
