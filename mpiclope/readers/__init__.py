"""From a user's data to a `Dataset`, in three steps that are the same for files and for Python's objects.

1. `formats` opens an input: it gives a sample of the cells, and pieces that any rank can parse.
2. `plan` decides from that sample what the options leave open, with the rules in `guessing`.
3. Each rank parses its pieces into blocks under the plan (`parallel`), and `numbering` numbers their items.

A parameter `known` is the codebook of a stored run, and `like` is that or the one of the first file.
"""
