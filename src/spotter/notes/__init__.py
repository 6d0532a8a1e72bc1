"""Notes about traps, which surface when a prompt or an error matches their symptom."""
