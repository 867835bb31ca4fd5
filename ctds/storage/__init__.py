"""A project on disk: configuration, catalogue, file store and lock."""
