"""The audit that a hook starts. It runs as a task, which may outlast the hook."""

import time
from collections.abc import Callable
from dataclasses import replace

import anyio

from spotter import prompts
from spotter.audit.delivery import Delivery
from spotter.audit.learning import Learner
from spotter.audit.limits import JudgeLimits
from spotter.audit.pipeline import Auditor, Judged, Outcome, Ranked, Skipped, ask_judge, milliseconds_since
from spotter.audit.reasons import Reason
from spotter.audit.records import AuditRecord
from spotter.hook import Hook
from spotter.model import ExtraQuestion, Request, Tool, ids_of
from spotter.rank.history import NO_EXPERIENCE
from spotter.store import audits, turns
from spotter.store.turns import TurnRow
from spotter.support.tasks import HOST_FIRST_SECONDS, is_running

INDEX_SECONDS = 2.5
QUICKLY_INDEXED_TOOLS = 600
IN_USE_TURNS = 3
# A host that exits after its reply has done so within this time, so no judge call is spent on an unread verdict.
REPLY_DELAY_SECONDS = 0.4


class Audit:
    """The audit of one prompt, reply or sub-agent's task. Its findings are held until a hook shows them."""

    def __init__(
        self,
        hook: Hook,
        turn: TurnRow,
        request: Request,
        extra: ExtraQuestion | None = None,
        *,
        learner: Learner | None = None,
        must_wait: bool = False,
        can_call: Callable[[Tool], bool] = lambda tool: True,
    ) -> None:
        """Start the audit. With `must_wait`, its hook waits for the verdict even if a need looks unlikely."""
        self.request = replace(request, standing=extra.question if extra else None)
        self.deadline = hook.started_at + hook.settings.wait_seconds
        """No hook waits for a prompt's verdict past this time."""
        self.picks: set[str] = set()
        """The labels of the tools that the judge chose."""
        self.used_since: set[str] = set()
        """The labels of the tools that the agent has called since the prompt entered."""
        self.is_too_late = False
        """Set by the turn once the advice can no longer be of use."""
        self._hook = hook
        self._turn = turn
        self._extra = extra
        self._learner = learner
        self._must_wait = must_wait
        self._can_call = can_call
        self._record: AuditRecord | None = None
        self._is_ranked = anyio.Event()
        self._withholds_local_advice = False
        """True while the prompt waits for the judge, whose verdict would replace local ranking's advice."""
        self._hooks_may_wait = hook.settings.mode == "advise" and hook.settings.wait != "never"
        self._release_poll = hook.project.bridge.keep_polling(request.stage)
        self.task = hook.project.tasks.start(self._run)

    async def wait_with_prompt(self) -> None:
        """Wait for local ranking, and then for the verdict if the prompt is likely to need a tool."""
        if self._hook.is_late:
            return
        with self._hook.wait_at_most(INDEX_SECONDS):
            await self._is_ranked.wait()
        if self._record and self._withholds_local_advice:
            started = time.perf_counter()
            await self.wait_for_verdict(self._hook)
            audits.set_waited(self._hook.db, self._record.id, milliseconds_since(started))

    async def wait_for_verdict(self, hook: Hook) -> None:
        """Wait for the verdict until the deadline. If the judge has not answered, use local ranking's advice."""
        if not is_running(self.task) or self.is_too_late:
            return
        seconds_left = self.deadline - anyio.current_time()
        if self._hooks_may_wait and seconds_left > 0:
            hook.limit.make_time_for(seconds_left)
            with hook.wait_at_most(seconds_left):
                await self.task.wait()
        if self._record and self._withholds_local_advice and is_running(self.task):
            self._withholds_local_advice = False
            self._record.add_local_advice(self.is_too_late)

    async def wait_to_amend(self) -> None:
        with self._hook.wait_at_most(self._hook.settings.judge_timeout + INDEX_SECONDS):
            await self.task.wait()

    async def local_outcome(self) -> Outcome | None:
        """Wait for local ranking and return its outcome, or None if it failed."""
        await self._is_ranked.wait()
        return self._record.outcome if self._record else None

    async def _run(self) -> None:
        try:
            if self.request.reply is None:
                await self._audit_prompt()
            else:
                await self._audit_reply()
        finally:
            self._is_ranked.set()
            self._release_poll()
            if self._extra:
                self._extra.settle(None)  # In case no judge gave an answer.

    async def _audit_prompt(self) -> None:
        hook = self._hook
        outcome = await self._rank()
        limits = JudgeLimits.of(hook)
        is_judge_quick = limits is not None and limits.is_worth_a_wait()
        would_wait = is_judge_quick and self._calls_for_a_wait(outcome)
        is_observed = hook.settings.mode == "observe"
        waits = would_wait and not is_observed
        record = AuditRecord(hook, self._turn, self.request, outcome, limits, waits and not hook.is_late)
        self._record = record
        self._withholds_local_advice = waits and record.asks_judge
        self._hooks_may_wait &= is_judge_quick
        if not record.asks_judge or not would_wait:
            record.add_local_advice(self.is_too_late)
        self._is_ranked.set()
        if not record.asks_judge:
            return
        if would_wait:
            await self._get_verdict(record)
            if is_observed:  # No prompt waits in this mode, so the verdict counts as in time.
                Delivery(hook).show_held(self._turn, "user_input")
        else:
            await anyio.sleep(HOST_FIRST_SECONDS)
            await self._get_verdict_if_useful(record)

    def _calls_for_a_wait(self, outcome: Outcome) -> bool:
        if self._must_wait or self._hook.settings.wait == "always":
            return True
        is_invoked_already = any(advice.tool.label in self.used_since for advice in outcome.advice)
        return outcome.route == "wait" and not is_invoked_already

    async def _audit_reply(self) -> None:
        hook = self._hook
        if not self._must_wait:
            await anyio.sleep(HOST_FIRST_SECONDS)
        exchanges = await hook.unpaused_exchanges()
        self.request = replace(self.request, earlier=exchanges[:-1])
        if not self.request.prompt and exchanges:  # This worker started in the middle of the turn.
            self.request = replace(self.request, prompt=exchanges[-1].prompt)
        outcome = await self._rank()
        record = AuditRecord(hook, self._turn, self.request, outcome, JudgeLimits.of(hook), waits=False)
        if not record.asks_judge:
            record.add_local_advice(self.is_too_late)
        elif self._must_wait:
            await self._get_verdict(record)
        else:
            await self._get_verdict_if_useful(record)
        if not self._must_wait and not self.is_too_late:
            Delivery(hook).show_under_reply(self._turn, self.request, record.latest_advice)

    async def _rank(self) -> Outcome:
        """Rank the catalog locally, unless Spotter is paused or the prompt is one of its own commands."""
        started = time.perf_counter()
        hook = self._hook
        project = hook.project
        prompt = self.request.prompt
        if prompts.own_command(prompt) or project.typed_command(prompt) == "why":  # `/why` has no `spotter:`.
            return Skipped(Reason.own_command)
        if hook.is_private:
            return Skipped(Reason.paused if hook.is_paused else Reason.overtook_command)
        experience = await self._learner.experience() if self._learner else NO_EXPERIENCE
        index = project.index
        if index is None or len(hook.tools) <= QUICKLY_INDEXED_TOOLS:
            index = await project.build_index()
        elif not project.is_indexed:  # A large catalog's old index serves until the new one is built.
            project.tasks.start(project.build_index)

        def may_advise(tool: Tool) -> bool:
            return hook.may_advise(tool) and self._can_call(tool) and tool.label not in hook.loaded_skills

        auditor = replace(Auditor.of(project, index, experience), may_advise=may_advise, note_tool=project.note_tool)
        return replace(auditor.rank(self.request), ranking_ms=milliseconds_since(started))

    async def _get_verdict(self, record: AuditRecord) -> None:
        assert record.limits
        assert isinstance(record.outcome, Ranked)
        outcome = await ask_judge(record.limits.judge, await self._with_context(), record.outcome)
        await self._hook.db.wait_until_writable()
        record.add_judgement(outcome, record.limits, self.is_too_late)
        if isinstance(outcome, Judged):
            self.picks = {tool.label for tool in outcome.verdict.picks}
            if self._extra:
                self._extra.settle(outcome.verdict.standing)

    async def _get_verdict_if_useful(self, record: AuditRecord) -> None:
        if reason := await self._why_verdict_is_useless():
            await self._hook.db.wait_until_writable()
            record.cancel(reason)
        else:
            await self._get_verdict(record)

    async def _why_verdict_is_useless(self) -> Reason | None:
        if self._hook.settings.mode == "observe":  # In this mode the verdict is for the report.
            return None
        closing = self._hook.project.tasks.closing
        if self.request.reply is not None:
            with anyio.move_on_after(REPLY_DELAY_SECONDS):
                await closing.wait()
        if closing.is_set():
            return Reason.host_left
        return Reason.too_late if self.is_too_late else None

    async def _with_context(self) -> Request:
        """Add the earlier turns and the tools in use to the request. They are slow to read, and only for the judge."""
        hook = self._hook
        in_use = turns.used_lately(hook.db, self._turn, IN_USE_TURNS) | hook.loaded_skills
        request = replace(self.request, in_use=ids_of(in_use))
        if request.reply is None:
            return replace(request, earlier=await hook.unpaused_exchanges())
        return request
