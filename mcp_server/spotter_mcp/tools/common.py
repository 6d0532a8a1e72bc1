"""What the sets of tools share."""

from typing import Annotated

from pydantic import Field

Limit = Annotated[int, Field(ge=1, le=50)]
Offset = Annotated[int, Field(ge=0, le=10**9, description="A previous page's next_offset.")]

# The fields of the SDK's `ToolAnnotations`.
READS = {"read_only_hint": True, "open_world_hint": False}
MAY_ASK_THE_JUDGE = {"read_only_hint": True}
CHANGES = {"read_only_hint": False, "destructive_hint": False, "idempotent_hint": True}
