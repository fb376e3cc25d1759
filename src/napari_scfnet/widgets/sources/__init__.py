"""The list of sources that both widgets show."""
