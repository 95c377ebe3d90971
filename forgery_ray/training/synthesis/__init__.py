"""Forgeries made from ordinary photographs, for the `default` recipes to learn from."""
