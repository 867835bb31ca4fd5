"""Detection of a label format, and matching of labels with images."""
