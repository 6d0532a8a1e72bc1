"""Finds the installed tool that the agent is missing, and names it in a hint.

`pipeline` is one audit, from a request to advice. `hooks` runs it at the right moments of a conversation, `records`
stores it, and `delivery` turns its advice into a hint.
"""
