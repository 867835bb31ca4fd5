"""Assignment of groups to splits, and dataset versions."""
