"""An archive of every turn, and briefings from it for new conversations and sub-agents."""
