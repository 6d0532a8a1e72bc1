"""Notes about known traps. The agent is shown a note when a prompt or an error matches its symptom."""
