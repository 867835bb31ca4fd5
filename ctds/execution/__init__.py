"""Parallel and distributed execution, with progress reporting."""
