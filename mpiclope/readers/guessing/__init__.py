"""Guesses what the options do not say about an input. docs/input.md gives the rules to users.

The thresholds here change labels. Each is a judgement, with no recorded source or tuning behind it.
tests/readers holds the kinds of file that they have to tell apart.
"""
