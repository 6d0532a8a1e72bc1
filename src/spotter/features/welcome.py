"""Says, once for each host, that the first set-up has finished."""

from spotter.events import PromptSubmitted, Reply, TurnEnded
from spotter.hook import Feature, Hook
from spotter.support.budget import Budget
from spotter.support.text import count

DRAWS_ON_PLAN = 'Its judge is a small model whose calls draw on your plan or API key. To stop that, put judge = "none"'


class Welcome(Feature):
    async def handle(self, hook: Hook, budget: Budget) -> Reply:
        if not isinstance(hook.event, PromptSubmitted | TurnEnded):
            return Reply()
        marker = hook.project.home / f"welcomed-{hook.host.name}"  # Rows about notices expire.
        if marker.exists() or hook.host.is_headless() or not hook.project.is_indexed:
            return Reply()
        if hook.project.catalog.snapshot.awaits_lists(hook.settings.no_probe):
            return Reply()
        marker.touch(mode=0o600)
        ready = f"Spotter is ready, with {count(len(hook.tools), 'tool')} in its catalog."
        history = hook.host.spell_own_command("history")
        text = f"{ready} {history} shows which you use, what they cost and what you missed."
        if hook.settings.judge not in ("none", "http"):
            text += f" {DRAWS_ON_PLAN} in {hook.project.home / 'config.toml'}."
        return Reply(notices=(text,))
