"""Exact k-means for numeric data, with the points dealt across ranks. CLOPE uses nothing from here."""
