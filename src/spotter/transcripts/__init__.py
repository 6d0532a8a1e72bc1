"""Reads each host's transcripts into one model, `entries`. The handoff, the history and the audit all use it."""
