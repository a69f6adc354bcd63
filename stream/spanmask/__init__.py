"""Takes personal data out of LLM-agent traces and leaves them debuggable."""
