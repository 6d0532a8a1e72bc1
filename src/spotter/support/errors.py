class SpotterError(Exception):
    """A failure that is meant for the user's eyes: the message gives the cause and the remedy."""
