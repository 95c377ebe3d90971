"""Pixels to scores: the detectors, their bundle and their runtimes."""
