"""What the sets of tools share."""

from typing import Annotated

from mcp.types import ToolAnnotations
from pydantic import Field

Limit = Annotated[int, Field(ge=1, le=50)]
Offset = Annotated[int, Field(ge=0, le=10**9, description="A previous page's next_offset.")]

READS = ToolAnnotations(read_only_hint=True, open_world_hint=False)
CHANGES = ToolAnnotations(read_only_hint=False, destructive_hint=False, idempotent_hint=True)
