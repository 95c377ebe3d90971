"""Folders, prefixes, manifests, inventories and shards, all as one stream of items."""
