"""The sources of answers that the loop can ask."""
