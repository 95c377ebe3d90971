"""How good the scores are, where there are labels."""
