"""Folders, prefixes and manifests, all as one stream of items."""
