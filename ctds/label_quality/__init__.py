"""Detection and review of labels that are probably wrong."""
