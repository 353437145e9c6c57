"""Local and served LLMs, behind one protocol."""
