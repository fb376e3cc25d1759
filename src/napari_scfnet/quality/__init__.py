"""Scores and probes, and the comparison of methods by them."""
