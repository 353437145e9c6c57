"""Texts, pairs and words to vectors."""
