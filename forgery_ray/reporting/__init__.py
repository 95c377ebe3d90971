"""What moderators see: evidence, the report and queries."""
