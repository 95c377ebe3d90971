"""Score scales and thresholds, from a labelled run."""
