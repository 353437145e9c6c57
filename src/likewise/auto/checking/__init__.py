"""Which given labels are wrong: held-out scores, a model of how labels go wrong, and the ranking."""
