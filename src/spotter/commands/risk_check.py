"""The process that `codex_risk_check` starts: `unattended ID,ID [OPTION ...]`."""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

from spotter.commands.findings import FindingView
from spotter.settings import spotter_home
from spotter.store import findings
from spotter.store.database import Database
from spotter.support.processes import own_module


def main(ids: str, *options: str) -> None:
    db = Database(spotter_home())
    views = [FindingView.of(findings.get(db, int(number))) for number in ids.split(",")]
    with tempfile.TemporaryDirectory() as scratch:
        file = Path(scratch, "findings.json")
        file.write_text(json.dumps([view.model_dump(mode="json") for view in views]), encoding="utf-8")
        subprocess.run([*own_module("spotter"), "codex", "risk-check", "--findings", file, *options], check=False)


if __name__ == "__main__":
    main(*sys.argv[1:])
