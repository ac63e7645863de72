"""The values that pass between packages: rows, columns, histograms, clusterings, and measures of them."""
