"""Sends a hook's courier away once the audit has asked all that it will."""

from functools import partial

from spotter.events import PromptSubmitted, Reply, TurnEnded
from spotter.hook import Feature, Hook
from spotter.support.budget import Budget


class CourierDismissal(Feature):
    def handle(self, hook: Hook, budget: Budget) -> Reply:
        if not isinstance(hook.event, PromptSubmitted | TurnEnded):
            return Reply()
        dismiss = partial(hook.project.couriers.dismiss, hook.event.key)
        if hook.deferred:
            hook.deferred.append(dismiss)
        else:
            dismiss()
        return Reply()
