"""Local ranking: which tools fit a request, and how sure that is."""
