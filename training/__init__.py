"""Everything that makes the recogniser and its word lists. See docs/model-card.md."""
