"""Haiku, through the user's own Claude Code and its credentials: inside it if possible, or else by a second one."""

from spotter.judges.haiku import in_host, process
from spotter.judges.host_bridge import HostBridge
from spotter.judges.protocol import IN_HOST_CREDENTIAL, Answer, Judge, Question
from spotter.judges.standby import WarmProcess
from spotter.settings import Settings
from spotter.support.tasks import Tasks


class HaikuJudge(Judge):
    def __init__(self, settings: Settings, bridge: HostBridge, tasks: Tasks) -> None:
        self._bridge = bridge
        self._timeout = settings.judge_timeout
        self._process = WarmProcess(process.ClaudeSession.start, tasks)

    async def ask(self, question: Question) -> Answer:
        if answer := await in_host.ask_in_host(self._bridge, question, self._timeout):
            self._process.end()
            return answer
        return await self._process.ask(question)

    async def credential(self) -> str:
        if self._bridge.is_connected:
            return IN_HOST_CREDENTIAL
        return await process.process_credential()

    async def prepare(self) -> None:
        if not await self._bridge.has_module():
            await self._process.prepare()

    def close(self) -> None:
        self._process.end()
