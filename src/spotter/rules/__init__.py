"""What a project's own files say about its tools: `.spotter.toml`, `CLAUDE.md` and `AGENTS.md`."""
