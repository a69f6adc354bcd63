"""Tools that work on stored spans."""
