"""Reading on every rank, within its memory. Nothing that comes of it depends on the number of ranks."""
