"""A model to keep: how it is learnt, stored and used."""
