"""BIDS-ICL and its baselines."""
