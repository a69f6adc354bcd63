"""Finds personal data in decoded text."""
