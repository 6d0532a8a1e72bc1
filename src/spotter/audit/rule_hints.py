"""What a project's rules say at a tool call: a hint after it, or with `before = true`, in its place."""

from pathlib import Path

from spotter.audit.audit import IN_USE_TURNS
from spotter.audit.delivery import Delivery
from spotter.audit.pipeline import BY_RULE, is_nameable
from spotter.audit.sub_agents import SubAgents
from spotter.audit.turn import Turn, Turns, labels_of
from spotter.audit.wording import Occasion
from spotter.events import Reply, ToolRequested, ToolsCalled
from spotter.hook import Hook
from spotter.model import Advice, ProjectRule, Tool
from spotter.rules.triggers import triggered
from spotter.store import audits, findings, firings, turns
from spotter.store.turns import TurnRow

CallEvent = ToolRequested | ToolsCalled


def hint_after_calls(hook: Hook, event: ToolsCalled) -> Reply:
    """Record the rules that these calls fire, and name their tools. A rule speaks once until the context is reset."""
    rules = _rules_fired(hook, event, [rule for rule in hook.guidance.rules if rule.paths or rule.commands])
    if not rules:
        return Reply()
    live_turn = _turn_of(hook)
    live_turn.note_attached_skills(hook)
    turn = live_turn.row
    in_use = _tools_in_use(hook, turn)
    with hook.db.transaction():
        for rule in rules:
            Delivery(hook).note_firing(turn, rule, is_tool_in_use=bool(rule.labels & in_use))
            if firings.call_state(hook.db, turn, rule) == "none":  # A host lists a call that was turned back, too.
                firings.set_call_state(hook.db, turn, rule, "ran")
    if hook.is_late:
        return Reply()
    named = {label for finding in findings.from_rules_or_turn(hook.db, turn) for label in finding.labels}
    return _show(hook, event, turn, [rule for rule in rules if not rule.labels & (in_use | named)], "rule")


def turn_back_first_call(hook: Hook, event: ToolRequested) -> Reply:
    """Return the reason to turn a call back, if it is the turn's first under a rule with `before = true`.

    In every other case the reply is empty, so the call runs, and the rule may speak after it.
    """
    if not hook.project.catalog.snapshot.discovery.is_trusted:
        return Reply()
    rules = _rules_fired(hook, event, [rule for rule in hook.guidance.rules if rule.before])
    requested = labels_of(hook, event.calls)
    if not rules and not requested:
        return Reply()
    turn = _turn_of(hook)
    turn.requested |= requested
    row = turn.row
    if not rules or hook.is_late or not Delivery(hook).shows_hints_in(row):
        return Reply()
    turn.note_attached_skills(hook)
    in_use = _tools_in_use(hook, row) | turn.requested
    with hook.db.transaction():  # The call is recorded before it is turned back, so that its repeat cannot be.
        states = {rule: firings.call_state(hook.db, row, rule) for rule in rules}
        if repeated := [rule for rule in rules if states[rule] == "turned_back"]:
            for rule in repeated:
                firings.set_call_state(hook.db, row, rule, "ran")
            return Reply()
        unfollowed = [rule for rule in rules if states[rule] == "none" and not rule.labels & in_use]
        for rule in unfollowed:
            Delivery(hook).note_firing(row, rule, is_tool_in_use=False)
            firings.set_call_state(hook.db, row, rule, "turned_back")
    return _show(hook, event, row, unfollowed, "before")


def _rules_fired(hook: Hook, event: CallEvent, rules: list[ProjectRule]) -> list[ProjectRule]:
    """The rules that cover these calls, and that have a tool which this agent may be pointed at."""
    if not rules or hook.is_paused:
        return []
    project = hook.project
    rules = triggered(rules, event.actions, project.folder, event.shell_folder or project.folder, Path(project.root))
    return [rule for rule in rules if _advisable_tools(hook, rule)]


def _turn_of(hook: Hook) -> Turn:
    all_turns = hook.conversation.state(Turns)
    if not hook.event.agent:
        return all_turns.current(hook)
    return all_turns.latest(hook, hook.event.agent) or all_turns.start(hook)


def _tools_in_use(hook: Hook, turn: TurnRow) -> set[str]:
    """The labels of the loaded skills, and of the tools that the agent has called lately and still remembers."""
    in_use = turns.loaded_skills(hook.db, turn.conversation, turn.agent)
    in_use |= turns.remembered_uses(hook.db, turn, IN_USE_TURNS)
    if turn.agent and (parent := turns.latest(hook.db, turn.conversation)):
        in_use |= _tools_in_use(hook, parent)  # The tool may be the very reason for this sub-agent.
    return in_use


def _advisable_tools(hook: Hook, rule: ProjectRule) -> list[Tool]:
    tools = [tool for tool in rule.tools if is_nameable(tool) and hook.may_advise(tool)]
    if not hook.event.agent:
        return tools
    is_granted = hook.conversation.state(SubAgents).can_call(hook)
    # A skill that runs as a sub-agent may be the very one that is calling.
    forked = {tool for tool in tools if tool.kind == "skill" and not hook.host.catalog.stays_in_context(tool)}
    return [tool for tool in tools if is_granted(tool) and tool not in forked]


def _show(hook: Hook, event: CallEvent, turn: TurnRow, rules: list[ProjectRule], occasion: Occasion) -> Reply:
    advice: list[Advice] = []
    for rule in rules:
        if not any(item.tool in rule.tools for item in advice):
            best, *others = _best_first(hook, event, rule)
            advice.append(Advice(best, 1, "local", BY_RULE, later_steps=tuple(others)))
    if not advice:
        return Reply()
    db = hook.db
    with db.transaction():
        audit = audits.add(db, turn, stage="tool_choice", route="local", outcome="advised")
        held = [findings.add(db, turn, audit, "tool_choice", item, hook.settings.store_excerpts) for item in advice]
    return Delivery(hook).show(turn, held, occasion)


def _best_first(hook: Hook, event: CallEvent, rule: ProjectRule) -> list[Tool]:
    """Sort a rule's tools by their fit to the calls. The hint names the first, and using any of them follows it."""
    tools = _advisable_tools(hook, rule)
    index = hook.project.index
    if index is None or len(tools) == 1:
        return tools
    calls = " ".join(str(action)[:200] for action in event.actions)
    places = {tool.label: place for place, tool in enumerate(index.search(f"{rule.when} {calls}"))}
    return sorted(tools, key=lambda tool: places.get(tool.label, len(places)))
