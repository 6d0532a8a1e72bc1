"""Names the tool that is being missed.

`pipeline` is one audit, from a request to advice. `hooks` runs it at the right moments of a conversation, `records`
stores it, and `delivery` turns its advice into a hint.
"""
