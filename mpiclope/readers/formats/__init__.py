"""Each kind of input, as an `Opened`: a sample of its cells, and a way to parse the rest in chunks."""
