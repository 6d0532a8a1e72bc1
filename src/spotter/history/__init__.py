"""Finds the tools that past conversations used and missed, and reports on whether Spotter helps."""
