"""Keeps a worker available: builds its environment, starts it, and backs off when either fails."""

from __future__ import annotations

import os
import subprocess
import time
from pathlib import Path
from typing import NamedTuple

from spotter_relay.environment import Environment, module_command
from spotter_relay.paths import SERVER_DIR
from spotter_relay.worker import Report, Worker, log_path

RESTART_DELAYS = (0, 1, 5, 15, 60)
REBUILD_DELAYS = (30, 120, 600, 3600)
STEADY_SECONDS = 60
GOES_ON = "Prompts go through as usual"


class Outage(NamedTuple):
    """Why no worker can answer, in words for the user. Hooks show each kind only once."""

    kind: str
    text: str


BUILDING = Outage("building", f"Spotter is setting itself up, once, and will say when it is ready. {GOES_ON}.")
REMOVED = Outage("removed", f"Spotter was updated or removed, so restart this window. {GOES_ON}.")


class Supervisor:
    def __init__(self, home: Path, host: str, report: Report) -> None:
        self.worker: Worker | None = None
        self.outage: Outage | None = None
        self._home = home
        self._host = host
        self._report = report
        self._builder: subprocess.Popen[bytes] | None = None
        self._failures = 0
        self._retry_at = self._started_at = 0.0

    def try_start(self) -> Worker | None:
        """Return a new worker if one can start now. Otherwise `outage` says why not."""
        if time.monotonic() < self._retry_at:
            return None
        if not SERVER_DIR.exists():
            self._back_off(REMOVED, REBUILD_DELAYS)
            return None
        try:
            if python := os.environ.get("SPOTTER_WORKER_PYTHON") or self._built_python():
                self.worker = Worker([*module_command(python, "spotter_mcp"), self._host], self._home, self._report)
                self._started_at = time.monotonic()
                self.outage = None
        except OSError as error:
            remedy = f"Check SPOTTER_WORKER_PYTHON, if set, and that {self._home} is writable"
            self._back_off(Outage("start", f"Spotter cannot start: {error}. {remedy}. {GOES_ON}."), RESTART_DELAYS)
        return self.worker

    def discard_worker(self, what_happened: str) -> Outage:
        if self.worker:
            self.worker.kill()
        self.worker = None
        if time.monotonic() - self._started_at > STEADY_SECONDS:
            self._failures = 0
        text = f"Spotter's worker {what_happened} and restarts by itself. {GOES_ON}. Log: {log_path(self._home)}"
        return self._back_off(Outage("worker", text), RESTART_DELAYS)

    def dismiss_worker(self) -> None:
        if self.worker:
            self.worker.dismiss()
        self.worker = None

    def _built_python(self) -> str | None:
        environment = Environment(self._home)
        finished = self._builder if self._builder and self._builder.poll() is not None else None
        if environment.is_ready():
            environment.publish()
            self._builder = None
            return str(environment.python)
        if finished:
            problem = finished.communicate()[0].decode("utf-8", "replace").strip()
            self._builder = None
            text = f"Spotter could not set itself up: {problem or 'it was interrupted'}. It will try again."
            self._back_off(Outage("build", f"{text} {GOES_ON}."), REBUILD_DELAYS if problem else RESTART_DELAYS)
        elif not self._builder:
            # Without this marker the worker announces that it is ready, which `BUILDING` promises after an update too.
            (self._home / f"welcomed-{self._host}").unlink(missing_ok=True)
            self._builder = environment.start_build()
            self.outage = self.outage or BUILDING  # A retry must not hide why the last try failed.
        return None

    def _back_off(self, outage: Outage, delays: tuple[int, ...]) -> Outage:
        self._retry_at = time.monotonic() + delays[min(self._failures, len(delays) - 1)]
        self._failures += 1
        self.outage = outage
        return outage
