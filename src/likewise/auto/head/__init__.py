"""What a model fits to the encoders' vectors."""
