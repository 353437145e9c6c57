"""Files, columns and encodings. This layer never knows about models."""
