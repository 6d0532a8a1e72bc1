"""Haiku, through the user's own Claude Code and its credentials: inside it if possible, or else by a second one."""

from functools import partial

from spotter.judges.couriers import Couriers
from spotter.judges.haiku import in_host, process
from spotter.judges.protocol import IN_HOST_CREDENTIAL, Answer, Judge, Question
from spotter.judges.standby import Standby
from spotter.settings import Settings


class HaikuJudge(Judge):
    def __init__(self, name: str, settings: Settings, couriers: Couriers) -> None:
        self._name, self._couriers = name, couriers
        self._standby = Standby(partial(process.ClaudeSession, name))

    def ask(self, question: Question, seconds: float) -> Answer:
        if answer := in_host.ask(self._couriers, question, seconds):
            self._standby.rest()
            return answer
        return self._standby.ask(question, seconds)

    def credential(self) -> str:
        if self._couriers.are_coming:
            return IN_HOST_CREDENTIAL
        return process.credential(self._name)

    def prepare(self) -> None:
        if not self._couriers.wait_for_first():
            self._standby.prepare()

    def close(self) -> None:
        self._standby.close()
