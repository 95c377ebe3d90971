"""What `screen` stores, and how the other commands read it."""
