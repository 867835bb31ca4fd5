"""Measurements of traces, their calibration and their growth."""
