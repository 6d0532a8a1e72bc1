"""Standing instructions: the user's lasting rules, repeated whenever the agent is likely to have lost them."""
