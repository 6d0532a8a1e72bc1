"""The worker process. It serves the hook tool and the user's MCP tools, each as a thin call into the core."""
