"""Corrections to the images, labels and classes of a project."""
