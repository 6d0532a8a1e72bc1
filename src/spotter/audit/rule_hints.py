"""Hints for a project's rules about paths and commands. They come with a call's result, and need no model."""

from collections.abc import Callable

from spotter.audit.audit import IN_USE_TURNS
from spotter.audit.delivery import Delivery
from spotter.audit.pipeline import BY_RULE, is_nameable
from spotter.events import Reply, ToolsCalled
from spotter.hook import Hook
from spotter.model import Advice, ProjectRule, Tool
from spotter.rules.triggers import triggered
from spotter.store import audits, findings, turns
from spotter.store.turns import TurnRow


def rules_of_call(hook: Hook, event: ToolsCalled) -> list[ProjectRule]:
    rules = [rule for rule in hook.guidance.rules if rule.paths or rule.commands]
    if not rules or hook.is_paused or hook.is_late:
        return []
    return triggered(rules, event.actions, event.shell_folder or hook.project.folder, hook.project.checkouts)


def hint_for_rules(hook: Hook, turn: TurnRow, rules: list[ProjectRule], can_call: Callable[[Tool], bool]) -> Reply:
    """Each rule speaks once until the context is reset, and not while its tool is in use."""
    db = hook.db
    recent = turn.used | turns.used_lately(db, turn, IN_USE_TURNS)
    used = [tool for rule in rules for tool in rule.tools if tool.label in recent]
    known = hook.loaded_skills | {tool.label for tool in used if not hook.host.catalog.stays_in_context(tool)}
    known |= {label for finding in findings.named_by_rule_or_in(db, turn) for label in finding.labels}
    advice = []
    for rule in rules:
        labels = {tool.label for tool in rule.tools}
        if labels & known:
            continue
        if tools := [tool for tool in rule.tools if is_nameable(tool) and hook.may_advise(tool) and can_call(tool)]:
            best, *others = _best_first(hook, rule, tools)
            advice.append(Advice(best, 1, "local", BY_RULE, later_steps=tuple(others)))
            known |= labels
    if not advice:
        return Reply()
    with db.transaction():
        audit = audits.add(db, turn, stage="tool_choice", route="local", outcome="advised")
        held = [findings.add(db, turn, audit, "tool_choice", item, hook.settings.store_excerpts) for item in advice]
    return Delivery(hook).show(turn, held, "rule")


def _best_first(hook: Hook, rule: ProjectRule, tools: list[Tool]) -> list[Tool]:
    """A hint names one tool of a server or plugin, and any of them counts as following it."""
    index = hook.project.index
    if index is None or len(tools) == 1:
        return tools
    assert isinstance(hook.event, ToolsCalled)
    calls = " ".join(str(action)[:200] for action in hook.event.actions)
    places = {tool.label: place for place, tool in enumerate(index.search(f"{rule.when} {calls}"))}
    return sorted(tools, key=lambda tool: places.get(tool.label, len(places)))
