"""One SQLite file, shared by every conversation and the CLI. One module per group of tables."""
