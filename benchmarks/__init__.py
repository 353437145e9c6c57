"""Each module is a command: `python -m benchmarks.NAME DATA`. docs/benchmarks.md has their figures."""
