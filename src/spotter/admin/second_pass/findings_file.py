"""Reads `findings export`, `findings list --json`, and each shape of the Node Spotter's findings.json."""

import json
from pathlib import Path

from pydantic import AliasChoices, BaseModel, ConfigDict, Field, TypeAdapter

from spotter.admin.evaluation.cases import bad_input
from spotter.model import Stage
from spotter.support.errors import SpotterError
from spotter.support.text import decode_file

MAX_FINDINGS = 200
REMEDY = "`spotter findings export` writes a file of the right shape."


class Item(BaseModel):
    model_config = ConfigDict(coerce_numbers_to_str=True)

    id: str = Field(min_length=1)
    stage: Stage
    tool: str = Field(min_length=1, validation_alias=AliasChoices("toolName", "tool"))
    reason: str | None = None
    excerpt: str | None = None
    conversation: str | None = None
    references: list[object] = []


def read_findings(path: Path) -> list[Item]:
    try:
        content = json.loads(decode_file(path.read_bytes()))
        match content:
            case {"judgment": {"findings": rows}} | {"findings": rows}:
                content = rows
            case {"stage": stage, "toolIds": list(tools)}:
                content = [{"id": f"tool-{n}", "stage": stage, "tool": tool} for n, tool in enumerate(tools, start=1)]
        items = TypeAdapter(list[Item]).validate_python(content)
    except OSError as error:
        raise SpotterError(f"{path} cannot be read: {error.strerror}. {REMEDY}") from error
    except (ValueError, RecursionError) as error:
        raise bad_input(str(path), error, REMEDY) from error
    if not 0 < len(items) <= MAX_FINDINGS:
        remedy = "`spotter findings export` narrows them with --tool, --outcome and --project."
        raise SpotterError(f"{path} holds {len(items)} findings, and a pass takes 1 to {MAX_FINDINGS}. {remedy}")
    return items
