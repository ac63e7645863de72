"""The scikit-learn interface. The command never imports it."""
