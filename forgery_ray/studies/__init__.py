"""Grids of training runs, with repeats and significance tests."""
