"""The file of counts that one person gives to their team. It holds no prompt, path, name or conversation id."""

import hashlib
import json
import secrets
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, timedelta
from pathlib import Path
from typing import Annotated, Self

from pydantic import AwareDatetime, BaseModel, Field, StringConstraints, ValidationError, model_validator

from spotter.history.report import Report, RuleCounts
from spotter.project import Project
from spotter.store import tallies
from spotter.support.errors import SpotterError
from spotter.support.files import replace_file, size_of
from spotter.support.text import start_of_days
from spotter.support.user_files import bad_input, read_user_file

FORMAT = 1
MAX_BYTES = 2_000_000
FOLDERS = ("skills", "agents")
REMEDY = "Have it written again, with `spotter report --export FILE`."

Count = Annotated[int, Field(ge=0, lt=10**15)]
Name = Annotated[str, StringConstraints(max_length=1000)]


class ToolCounts(BaseModel):
    id: Name
    uses: Count = 0
    skipped: Count = 0
    """How often the judge found that the tool was needed, and it went unused."""
    candidates: Count = 0
    """The same by local ranking, where no judge has looked."""
    hints: Count = 0
    followed: Count = 0


class UnusedTools(BaseModel):
    origin: Name
    """A plugin or a server, or else just "skills" or "agents", since a folder's name is a path."""
    never_needed: list[Name] = []
    too_new: list[Name] = []
    can_go: bool = False
    """False if another of its tools is needed, it works without calls, or a transcript could not be read."""


class Cost(BaseModel):
    calls: Count
    input_tokens: Count
    output_tokens: Count
    usd: Annotated[float, Field(ge=0, lt=10**9)] | None
    unpriced_tokens: Count = 0


class HoldOutTurns(BaseModel):
    used: Count
    turns: Annotated[Count, Field(gt=0)]

    @model_validator(mode="after")
    def _adds_up(self) -> Self:
        if self.used > self.turns:
            raise ValueError("used is more than turns")
        return self


class Export(BaseModel):
    spotter_export: int
    """The version of this format."""
    source: Name
    """A random token for the home, and then one for the project, if any. With them no day is counted twice."""
    written_at: AwareDatetime
    first_day: date
    last_day: date
    prompts: Count
    judge_cost: Cost
    holdout: dict[Name, HoldOutTurns]
    """The turns whose hints were `shown`, and those whose hints were `withheld`."""
    rules: list[RuleCounts]
    tools: list[ToolCounts]
    unused: list[UnusedTools]


def export_of(project: Project, report: Report) -> Export:
    checkouts = project.checkouts if report.project else None
    hold_out = tallies.hold_out_turns(project.db, start_of_days(report.days), checkouts)
    return Export(
        spotter_export=FORMAT,
        source=_source(project.home, project.repository if report.project else ""),
        written_at=datetime.now(UTC),
        first_day=date.today() - timedelta(report.days - 1),
        last_day=date.today(),
        prompts=report.history.prompts,
        judge_cost=Cost(**dict(report.judge_cost)),
        holdout={delivery: HoldOutTurns(used=used, turns=turns) for delivery, (used, turns) in hold_out.items()},
        rules=[RuleCounts(**dict(rule)) for rule in report.rules],
        tools=_tool_counts(report),
        unused=_unused_tools(report, project.checkouts),
    )


def _source(home: Path, repository: str) -> str:
    salt = home / "export-salt"
    if not salt.exists():
        replace_file(salt, secrets.token_hex())
        salt.chmod(0o600)
    scopes = ("", repository) if repository else ("",)
    return "-".join(hashlib.sha256(salt.read_bytes() + ascii(scope).encode()).hexdigest()[:8] for scope in scopes)


def _tool_counts(report: Report) -> list[ToolCounts]:
    counts: dict[str, Counter[str]] = defaultdict(Counter)
    for tool in report.history.tools:
        if tool.state == "used":  # A hook may have seen a use on this host whose transcript is gone.
            counts[tool.id]["uses"] += max(tool.uses, 1)
        elif tool.state in ("skipped", "candidate"):
            counts[tool.id]["uses"] += 0
    for miss in report.history.missed:
        counts[miss.tool]["skipped" if miss.source == "judge" else "candidates"] += 1
    for tally in report.by_tool:
        counts[tally.name].update(hints=tally.shown, followed=tally.adopted)
    return [ToolCounts(id=tool, **counts[tool]) for tool in sorted(counts)]


def _unused_tools(report: Report, checkouts: list[str]) -> list[UnusedTools]:
    """List the unused tools, apart from the person's own skills and agents, which are no matter for the team."""
    groups = {(group.host, group.name): group for group in report.history.groups}
    unused: dict[str, UnusedTools] = {}
    for tool in sorted(report.history.tools, key=lambda tool: tool.id):
        group = groups[tool.host, tool.group]
        is_personal = group.kind in FOLDERS and not any(map(Path(group.name).is_relative_to, checkouts))
        if tool.state in ("never_needed", "too_new") and not is_personal:
            origin = group.kind if group.kind in FOLDERS else f"{group.kind} {group.name}"
            entry = unused.setdefault(origin, UnusedTools(origin=origin, can_go=True))
            if tool.state == "never_needed" or origin not in FOLDERS:  # A folder's tools can go one by one.
                entry.can_go &= group.disable is not None
            (entry.too_new if tool.state == "too_new" else entry.never_needed).append(tool.id)
    return list(unused.values())


def export_text(export: Export) -> str:
    """Write JSON with each rule and tool on one line, so that a person can read it before they send it."""
    fields = []
    for name, value in export.model_dump(mode="json", exclude_defaults=True).items():
        text = json.dumps(value)
        if value and isinstance(value, list):
            text = "[\n" + ",\n".join(f"    {json.dumps(row)}" for row in value) + "\n  ]"
        fields.append(f'  "{name}": {text}')
    return "{\n" + ",\n".join(fields) + "\n}\n"


def read_export(path: Path) -> Export:
    if size_of(path) > MAX_BYTES:
        raise SpotterError(f"{path} is over {MAX_BYTES // 10**6} MB, so it is no export. {REMEDY}")
    try:
        document = json.loads(read_user_file(path))
    except (ValueError, RecursionError) as error:
        raise bad_input(str(path), error, REMEDY) from error
    match document:
        case {"spotter_export": int(version)} if version > FORMAT:
            raise SpotterError(f"{path} is from a newer Spotter. Update this one to read it.")
        case {"spotter_export": _}:
            try:
                return Export.model_validate(document)
            except ValidationError as error:
                raise bad_input(str(path), error, REMEDY) from error
    raise SpotterError(f"{path} is not an export. {REMEDY}")
