"""Pictures for people: evidence, charts and galleries."""
