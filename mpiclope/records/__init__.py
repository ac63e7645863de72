"""Stored results. Each module defines one kind of record, and reads and writes its file."""
