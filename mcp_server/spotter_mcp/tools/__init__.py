"""The user's tools. Each is a thin call into the core, which the CLI calls too."""

from spotter_mcp.tools import archive, audit, notes

TOOL_SETS = ((audit.Tools, audit.ANNOTATIONS), (notes.Tools, notes.ANNOTATIONS), (archive.Tools, archive.ANNOTATIONS))
