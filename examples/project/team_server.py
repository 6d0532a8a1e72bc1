"""A small MCP server for the demo. It keeps its data in memory."""

from mcp.server.mcpserver import MCPServer

server = MCPServer("team", log_level="WARNING")
tickets: list[str] = []
facts: list[str] = []


@server.tool()
def create_ticket(title: str) -> int:
    """Create a ticket in the team's issue tracker, for a bug or a task."""
    tickets.append(title)
    return len(tickets)


@server.tool()
def store_fact(fact: str) -> int:
    """Add a fact to the persistent knowledge base."""
    facts.append(fact)
    return len(facts)


if __name__ == "__main__":
    server.run()
