"""Stands between the host and the worker, so that the host never sees a server fail."""
