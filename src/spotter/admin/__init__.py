"""Looking into Spotter and mending it. The CLI and the MCP tools are thin layers over these."""
