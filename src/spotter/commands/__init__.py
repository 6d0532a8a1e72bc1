"""What people ask of Spotter, a module for each subject. `cli` lists the commands. The MCP tools share these."""
