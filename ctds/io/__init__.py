"""Readers and writers: images, video, sheets and label formats."""
