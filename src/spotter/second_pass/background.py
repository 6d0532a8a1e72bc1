"""The process that the `codex_risk_check` setting starts. Its arguments are a host, a mode and findings' ids."""

import sys
from pathlib import Path

import anyio

from spotter.second_pass import passes
from spotter.settings import spotter_home
from spotter.store import findings
from spotter.store.database import Database


async def main() -> None:
    host_agent, mode, *ids = sys.argv[1:]
    db = Database(spotter_home())
    items = [passes.GivenFinding.model_validate(vars(findings.get(db, int(number)))) for number in ids]
    record = passes.new_pass("risk-check", items, host_agent, is_dry_run=mode == "dry-run")
    await passes.run_read_only(record, items, Path.cwd(), passes.READ_ONLY_SECONDS)
    passes.save(db, record, items)
    sys.exit(record.error)


if __name__ == "__main__":
    anyio.run(main)
