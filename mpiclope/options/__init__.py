"""What a user can ask for, checked once for the command and the estimators. It is quick to import."""
