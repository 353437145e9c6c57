"""Propose labels for a table that nobody has read."""
