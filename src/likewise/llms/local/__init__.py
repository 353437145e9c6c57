"""An LLM in this process."""
