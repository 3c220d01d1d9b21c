"""Gas dispersion models."""
