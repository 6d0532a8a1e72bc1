"""`spotter codex`, which has Codex take a second look at findings."""
