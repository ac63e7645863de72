"""Stored results for people to read: listings for a terminal, and self-contained HTML pages."""
