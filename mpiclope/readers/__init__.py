"""From a user's data to a `Dataset`, in two steps.

First `files` or `python` parses the input into a `Table` or `Baskets` of cells, and `guessing` decides
what the options leave open. Then `to_dataset` numbers the items. Nothing here knows of MPI.
A parameter `known` is the codebook of a stored run, and `like` is that or the one of the first file.
"""
