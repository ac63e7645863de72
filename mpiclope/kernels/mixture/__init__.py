"""The loops behind the mixture model."""
