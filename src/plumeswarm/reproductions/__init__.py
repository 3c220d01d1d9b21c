"""The experiments of the two implemented papers."""
