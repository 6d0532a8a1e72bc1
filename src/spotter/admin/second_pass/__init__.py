"""A second look at findings by Codex: read-only workflows, and work in a separate worktree."""
