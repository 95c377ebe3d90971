"""Recipes, the training loop, and the Ray Train job around it."""
