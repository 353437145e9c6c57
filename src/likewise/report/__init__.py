"""Self-contained HTML pages about a labelled table or a comparison."""
