"""The Label Studio client and the private local server."""
