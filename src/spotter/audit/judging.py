"""A hook's call to the judge. It is a task of its own, which may outlast the hook."""

import time
from dataclasses import replace

import anyio

from spotter.audit.delivery import Delivery
from spotter.audit.pipeline import (
    Judged,
    Ranked,
    ask_judge,
    milliseconds_since,
)
from spotter.audit.reasons import Reason
from spotter.audit.records import AuditRecord
from spotter.model import ExtraQuestion, Request, ids_of
from spotter.store import turns
from spotter.support.tasks import Task, is_running

IN_USE_TURNS = 3
# A run that ends with this reply has gone by then, and no call is spent on a verdict that nobody would read.
REPLY_DELAY_SECONDS = 0.4


def finish_locally(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    record.add_local_advice()
    if extra:
        extra.settle(None)


async def get_verdict(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    """The pipeline's second half. It may outlast the hook, so its findings are held until a hook shows them."""
    assert record.limits
    assert isinstance(record.outcome, Ranked)
    outcome = await ask_judge(record.limits.judge, await _with_context(record), record.outcome)
    await record.hook.db.wait_until_writable()
    record.add_judgement(outcome, record.limits)
    if extra:
        extra.settle(outcome.verdict.standing if isinstance(outcome, Judged) else None)


async def get_verdict_as_if_awaited(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    """Ask the judge while Spotter only observes. No prompt waits then, so the verdict counts as in time."""
    await get_verdict(record, extra)
    Delivery(record.hook).show_held(record.turn, "user_input")


async def get_verdict_if_still_of_use(record: AuditRecord, extra: ExtraQuestion | None) -> None:
    if reason := await _why_nobody_would_read_it(record):
        await record.hook.db.wait_until_writable()
        record.cancel(reason)
    else:
        await get_verdict(record, extra)


async def wait_for_verdict(record: AuditRecord, judging: Task) -> None:
    hook = record.hook
    started = time.perf_counter()
    hook.make_time_for(hook.settings.wait_seconds)
    with hook.wait_at_most(hook.settings.wait_seconds):
        await judging.wait()
    record.add_wait(milliseconds_since(started))
    if is_running(judging):
        record.add_local_advice()


async def _why_nobody_would_read_it(record: AuditRecord) -> Reason | None:
    hook = record.hook
    if hook.settings.mode == "observe":  # There the report is the reader.
        return None
    closing = hook.project.tasks.closing
    if record.request.reply is not None:
        with anyio.move_on_after(REPLY_DELAY_SECONDS):
            await closing.wait()
    if closing.is_set():
        return Reason.host_left
    if Delivery(hook).has_missed_its_turn(record.turn, record.request):
        return Reason.too_late
    return None


async def _with_context(record: AuditRecord) -> Request:
    """The request, with the earlier turns and tools that only the judge needs. They take time to read."""
    hook = record.hook
    in_use = turns.used_lately(hook.db, record.turn, IN_USE_TURNS) | hook.loaded_skills
    request = replace(record.request, in_use=ids_of(in_use))
    if request.reply is None:
        return replace(request, earlier=await hook.unpaused_exchanges())
    return request
