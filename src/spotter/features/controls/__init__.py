"""Muting, pausing and feedback."""
