"""Each module is a command: `python -m benchmarks.NAME DATA`. docs/benchmarks.md has the figures and the data's layout."""
