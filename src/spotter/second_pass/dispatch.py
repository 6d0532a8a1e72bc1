"""Sends new findings to `risk-check`, in a process of its own that no hook waits for."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from spotter.events import Event
from spotter.processes import own_module
from spotter.settings import Settings
from spotter.store import findings, second_passes
from spotter.store.database import Database
from spotter.views import FindingView


def send_new_findings(db: Database, settings: Settings, host: str, event: Event) -> None:
    ids = second_passes.claim_unsent(db, event.conversation)
    if not ids:
        return
    rows = [FindingView.of(findings.get(db, finding)).model_dump(mode="json") for finding in ids]
    command = [*own_module("spotter.second_pass.dispatch"), "--host-agent", host]
    if settings.codex_risk_check_dry_run:
        command.append("--dry-run")
    with tempfile.TemporaryFile() as source:
        source.write(json.dumps(rows).encode())
        source.seek(0)
        quiet = subprocess.DEVNULL  # Its errors go to the worker's log, and to the findings.
        subprocess.Popen(command, stdin=source, stdout=quiet, cwd=event.folder, start_new_session=True)


def _run_risk_check(options: list[str]) -> None:
    """The command reads a named file, and Windows has no name for the standard input."""
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "findings.json")
        file.write_bytes(sys.stdin.buffer.read())
        subprocess.run([*own_module("spotter"), "codex", "risk-check", "--findings", file, *options], check=False)


if __name__ == "__main__":
    _run_risk_check(sys.argv[1:])
