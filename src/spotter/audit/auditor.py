"""What each event of a conversation means for its turn."""

from dataclasses import dataclass

from spotter import prompts
from spotter.audit.runner import Runner
from spotter.audit.scene import Scene
from spotter.audit.subagents import TaskBoard
from spotter.background import Background
from spotter.events import (
    AgentRequested,
    AgentStarted,
    Call,
    ContextReset,
    PromptSubmitted,
    Reply,
    ToolsCalled,
    TurnEnded,
)
from spotter.model import Request
from spotter.store import audits, findings, turns
from spotter.store.database import Database
from spotter.store.turns import Turn
from spotter.text import head_and_tail

PROMPT_CHARS = 16_000


@dataclass
class LatestPrompt:
    turn: int = 0
    text: str = ""


class Auditor:
    def __init__(self, db: Database, background: Background) -> None:
        self._db = db
        self._runner = Runner(db, background)

    def handle(self, scene: Scene) -> Reply:
        match event := scene.event:
            case PromptSubmitted():
                return self._on_prompt(scene, head_and_tail(event.prompt, PROMPT_CHARS), event.calls)
            case ToolsCalled():
                return self._on_tools(scene, event.calls)
            case TurnEnded() if not event.agents_running:
                return self._on_turn_end(scene, head_and_tail(event.reply, PROMPT_CHARS))
            case AgentRequested():
                scene.conversation.state(TaskBoard).post(event)
            case AgentStarted():
                agent_type = event.agent_type or scene.conversation.state(TaskBoard).take_unpaired(event.agent) or ""
                if task := event.task or scene.conversation.state(TaskBoard).claim(event):
                    return self._advise_sub_agent(scene, agent_type, task, set())
            case ContextReset():
                findings.forget_context(self._db, event.conversation, event.agent)
        return Reply()

    def _on_prompt(self, scene: Scene, prompt: str, calls: tuple[Call, ...]) -> Reply:
        previous = scene.latest_turn()
        if prompts.is_machine_text(prompt):  # It continues the user's turn.
            turn = previous or scene.start_turn()
            turns.reopen(self._db, turn, scene.event.turn_key)
            audits.add(self._db, turn, stage="user_input", route="skip", outcome="skipped", detail="machine text")
            return Reply()
        with self._db.transaction():
            left_open = bool(previous and (previous.left_open or findings.pending(self._db, previous)))
            if previous:
                scene.delivery.close(previous, "unknown")
            turn = scene.start_turn()
            if prompts.is_withdrawal(prompt):
                scene.delivery.expire_queued(turn)
            if command := prompts.typed_command(prompt):
                calls = (*calls, Call("skill", command))
            if labels := scene.labels(calls):
                turn = scene.delivery.note_use(turn, labels)
        scene.conversation.state(TaskBoard).clear()
        latest = scene.conversation.state(LatestPrompt)
        latest.turn, latest.text = turn.id, prompt
        earlier = scene.exchanges if prompts.is_bare_follow_up(prompt) else ()
        self._runner.audit(scene, turn, Request(prompt, earlier=earlier), left_open=left_open)
        with self._db.transaction():
            return scene.delivery.deliver(turn, "user_input", "turn_end")

    def _on_tools(self, scene: Scene, calls: tuple[Call, ...]) -> Reply:
        event, labels = scene.event, scene.labels(calls)
        with self._db.transaction():
            if event.agent and labels and (parent := turns.latest(self._db, event.conversation)):
                scene.delivery.note_use(parent, labels)
            if turn := self._turn_in_progress(scene):
                turn = scene.delivery.note_use(turn, labels)
                scene.delivery.note_other_choice(turn, bool(labels))
                return scene.delivery.deliver(turn, "tool_choice", "user_input")
        if (agent_type := scene.conversation.state(TaskBoard).take_unpaired(event.agent)) and (
            task := scene.host.agent_task(event)
        ):
            return self._advise_sub_agent(scene, agent_type, task, labels)
        return Reply()

    def _advise_sub_agent(self, scene: Scene, agent_type: str, task: str, used: set[str]) -> Reply:
        turn = turns.add_used(self._db, scene.start_turn(), used)
        allowed = scene.host.callable_by(agent_type, scene.tools)
        self._runner.audit(scene, turn, Request(head_and_tail(task, PROMPT_CHARS)), allowed=allowed)
        with self._db.transaction():
            return scene.delivery.deliver(turn, "user_input")

    def _on_turn_end(self, scene: Scene, reply: str) -> Reply:
        with self._db.transaction():
            turn = self._turn_in_progress(scene)
            if turn is None:
                return Reply()
            is_first_end = turn.ended_at is None
            amending = is_first_end and scene.settings.on_stop == "amend" and scene.settings.mode == "advise"
            amending = amending and not self._was_amended(turn)
            if is_first_end:
                turns.end(self._db, turn, self._leaves_something_open(scene, turn, reply))
            if not amending:
                self._close(scene, turn)
        if amending:
            return self._amend(scene, turn, reply)
        if is_first_end:
            scene.afterwards.append(lambda: self._audit_ending(scene, turn, reply))
        return Reply()

    def _amend(self, scene: Scene, turn: Turn, reply: str) -> Reply:
        self._audit_ending(scene, turn, reply, scene.patience.allows(scene.settings.judge_timeout + 1))
        with self._db.transaction():
            answer = scene.delivery.deliver(turn, "turn_end", "user_input", amending=True)
            if not answer.context:
                self._close(scene, turn)
        return answer

    def _was_amended(self, turn: Turn) -> bool:
        shown = findings.in_context(self._db, turn, 1)
        return any(
            finding.stage == "turn_end" and audits.turn_of(self._db, finding.audit) == turn.id for finding in shown
        )

    def _turn_in_progress(self, scene: Scene) -> Turn | None:
        """If no worker was there for the prompt, its turn starts now."""
        turn, event = scene.latest_turn(), scene.event
        if event.agent or not event.turn_key or (turn and turn.key == event.turn_key):
            return turn
        if turn:
            scene.delivery.close(turn, "unknown")
            scene.delivery.expire_queued(turn)
        return scene.start_turn()

    def _audit_ending(self, scene: Scene, turn: Turn, reply: str, seconds: float | None = None) -> None:
        used = frozenset(label.partition(":")[2] for label in turn.used)
        request = Request(self._prompt_of(scene, turn) or _last_prompt(scene), reply, used, scene.exchanges[:-1])
        if judging := self._runner.audit(scene, turn, request):
            judging.join(seconds)

    def _prompt_of(self, scene: Scene, turn: Turn) -> str:
        latest = scene.conversation.state(LatestPrompt)
        return latest.text if latest.turn == turn.id else ""

    def _leaves_something_open(self, scene: Scene, turn: Turn, reply: str) -> bool:
        """Whether a bare "go on" could now set work in motion."""
        prompt = self._prompt_of(scene, turn)
        if reply.rstrip().endswith(("?", "？")):
            return True
        if prompts.is_withdrawal(prompt) or (prompt and prompts.is_bare_follow_up(prompt) and not turn.chosen):
            return False
        return not turn.acted or not turn.used.issuperset(turn.chosen)

    def _close(self, scene: Scene, turn: Turn) -> None:
        scene.delivery.close(turn, "ignored")
        findings.settle_sub_agents(self._db, turn.conversation)


def _last_prompt(scene: Scene) -> str:
    """For a worker that started in the middle of the turn."""
    return scene.exchanges[-1].prompt if scene.exchanges else ""
