"""Text inside text: opens it, and maps what is found there back to the original characters."""
