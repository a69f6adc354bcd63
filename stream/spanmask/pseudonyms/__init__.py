"""Kinds of personal data, their canonical forms, keys and placeholders."""
