"""Spotter's core. Its Python names are private: the public surface is listed in docs/reference.md."""
