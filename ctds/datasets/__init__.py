"""Import, export, editing and maintenance of a project's dataset."""
