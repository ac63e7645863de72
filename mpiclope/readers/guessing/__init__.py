"""Everything that is guessed about an input when no option says it."""
