"""General helpers for text, files, processes and background tasks. They import nothing else from Spotter."""
