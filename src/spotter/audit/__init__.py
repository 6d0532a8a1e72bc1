"""The audit: what to do about each event of a conversation."""
