"""The default method: the encoder labels every row, and an LLM settles those that it is unsure of."""
