"""The user's tools. Each is a thin call into the core, which the CLI calls too."""

from spotter_mcp.tools import archive, audit, history, notes

TOOL_SETS = tuple((module.Tools, module.LISTED) for module in (audit, history, notes, archive))
"""Each class, with the title and the annotations of each of its tools."""
