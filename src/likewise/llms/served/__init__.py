"""An LLM behind an OpenAI-compatible server."""
