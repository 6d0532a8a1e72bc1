"""Is Spotter helping? The figures, and a page that shows them."""
