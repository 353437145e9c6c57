"""The classifier on the encoder's vectors."""
