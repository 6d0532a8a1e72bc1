"""Sends new findings to `risk-check`, in a process of its own that no hook waits for."""

import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from spotter.events import Event
from spotter.settings import Settings
from spotter.store import findings, second_passes
from spotter.store.database import Database
from spotter.views import FindingView


def send_new_findings(db: Database, settings: Settings, host: str, event: Event) -> None:
    ids = second_passes.claim_unsent(db, event.conversation)
    if not ids:
        return
    rows = [FindingView.of(findings.get(db, finding)).model_dump(mode="json") for finding in ids]
    command = [sys.executable, "-P", "-B", "-m", "spotter", "codex", "risk-check", "--findings", "/dev/stdin"]
    command += ["--host-agent", host, *["--dry-run"] * settings.codex_risk_check_dry_run]
    env = {**os.environ, "PYTHONPATH": str(Path(__file__).parents[2])}
    with tempfile.TemporaryFile() as source:
        source.write(json.dumps(rows).encode())
        source.seek(0)
        quiet = subprocess.DEVNULL  # Its errors go to the worker's log, and to the findings.
        subprocess.Popen(command, stdin=source, stdout=quiet, cwd=event.folder, env=env, start_new_session=True)
