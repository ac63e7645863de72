"""From a user's data to a `Dataset`, in two steps.

`files` and `python` parse an input into a `Table` or `Baskets` of text (`columns`), with `sniff` and
`layout` working out what the options leave open. `items` then numbers the items, as `roles` and any
stored `Codebook` direct.
"""
