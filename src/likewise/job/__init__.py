"""From tables and options to a task for a method, and from its predictions back to columns."""
