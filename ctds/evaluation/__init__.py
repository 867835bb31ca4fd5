"""Scores, cross-validation and comparison of models."""
