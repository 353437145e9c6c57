"""Encoders, LLMs and their cache. This layer knows tokens, batches and devices, never methods or tables."""
