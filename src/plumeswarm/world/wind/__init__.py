"""Wind models and wind file readers."""
