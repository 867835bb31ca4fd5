"""Verification and backup of a project."""
