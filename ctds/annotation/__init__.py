"""Exchange of tasks and labels with an annotator."""
