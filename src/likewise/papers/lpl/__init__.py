"""LPL and its baselines."""
