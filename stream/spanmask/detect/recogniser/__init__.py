"""The spaCy pipeline that finds people and addresses in free text. See docs/model-card.md."""
