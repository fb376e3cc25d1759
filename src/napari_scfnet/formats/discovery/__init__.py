"""Which format a path is in, and which files make up an image."""
