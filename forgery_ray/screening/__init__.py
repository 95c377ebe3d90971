"""The Ray Data job that turns images into verdict rows."""
