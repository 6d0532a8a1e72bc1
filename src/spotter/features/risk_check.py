"""Sends new findings to `spotter codex risk-check`, in a process of its own that no hook waits for."""

import subprocess
from functools import partial

from spotter.events import Reply, ToolFailed, ToolsCalled
from spotter.hook import Feature, Hook
from spotter.store import second_passes
from spotter.support.budget import Budget
from spotter.support.processes import own_module


class RiskCheck(Feature):
    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        if not isinstance(hook.event, ToolsCalled | ToolFailed):
            hook.deferred.append(partial(_send_new_findings, hook))  # After the audit's job, so with its verdict.
        return Reply()


def _send_new_findings(hook: Hook) -> None:
    ids = second_passes.claim_unsent(hook.db, hook.event.conversation)
    if not ids:
        return
    command = [
        *own_module("spotter.admin.second_pass.unattended"),
        ",".join(map(str, ids)),
        "--host-agent",
        hook.host.name,
    ]
    if hook.settings.codex_risk_check_dry_run:
        command.append("--dry-run")
    quiet = subprocess.DEVNULL  # Its errors go to the worker's log, and to the findings.
    subprocess.Popen(command, stdin=quiet, stdout=quiet, cwd=hook.event.folder, start_new_session=True)
