"""Standing instructions: what the user said should last is said again when the agent is likely to have lost it."""
