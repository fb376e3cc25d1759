"""Putting sources on one grid: by their geometry, and by registration."""
