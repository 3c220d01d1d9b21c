"""Converting GADEN projects to scenarios."""
