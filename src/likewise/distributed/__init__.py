"""--ray: fit on the examples and a sample, then stream the rest of a Parquet table through Ray Data."""
