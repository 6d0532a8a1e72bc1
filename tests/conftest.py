import itertools
import os
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from hypothesis import HealthCheck, settings

pytest.register_assert_rewrite("rig")


from rig import examples
from rig.codex_models import CodexModels
from rig.conversation import Conversation, ScriptedJudge
from rig.mock_chat import MockChat
from rig.models import Models
from rig.oracle import Oracle
from rig.run_copilot import Copilot
from rig.sandbox import IS_CI, NODE_MODULES, PROGRAMS, Sandbox, claude_binary, copy_plugin
from rig.worker import Worker
from spotter.model import Candidates, Request
from spotter.settings import Settings
from spotter.store.database import Database

settings.register_profile(
    "seeded", derandomize=True, deadline=None, database=None, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")


@pytest.hookimpl(tryfirst=True)
def pytest_collection_modifyitems(items):
    for item in items:
        if "node_modules" in item.fixturenames:
            item.add_marker(pytest.mark.slow)


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport():
    report = yield
    if report.skipped and IS_CI:
        report.outcome, report.longrepr = "failed", f"A skip is a failure in CI: {report.longrepr[2]}"
    return report


@pytest.fixture(autouse=True)
def box():
    """Every test runs in a scratch home, with this process's own environment replaced."""
    with tempfile.TemporaryDirectory(prefix="spotter-", ignore_cleanup_errors=True) as root:
        sandbox = Sandbox(Path(root).resolve())
        with mock.patch.dict(os.environ, sandbox.env, clear=True), sandbox.cleanup:
            yield sandbox


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def db(box):
    database = Database(box.spotter_home)
    yield database
    database.close()


@pytest.fixture
def stocked(box):
    for skill in (examples.RELEASE, examples.MIGRATION, examples.POSTMORTEM):
        box.add_skill(*skill)
    box.add_agent(*examples.AUDITOR)


@pytest.fixture
def node_modules():
    if not PROGRAMS["node"] or not NODE_MODULES.exists():
        pytest.skip("needs Node.js and the pinned packages, which `make test` installs")
    return NODE_MODULES


@pytest.fixture
def models():
    with Models() as api:
        yield api
        api.judge_may_answer.set()


@pytest.fixture
def bare_claude(box, models, node_modules):
    """The real host without Spotter."""
    return box.claude(models.url)


@pytest.fixture
def claude_on_path(box, bare_claude):
    """For a judge that is not started from inside the host."""
    (box.bin / "claude").symlink_to(bare_claude.binary)
    box.env |= bare_claude.env
    os.environ.update(box.env)
    return bare_claude


@pytest.fixture
def plugin(box):
    return copy_plugin(box.root / "Application Support" / "spotter")


@pytest.fixture
def claude(bare_claude, plugin):
    """The real host, with Spotter installed from its marketplace."""
    bare_claude.install_plugin(plugin, "spotter@spotter")
    return bare_claude


@pytest.fixture
def old_claude(claude):
    """A version that runs no hooks module."""
    claude.binary = str(claude_binary(NODE_MODULES / "old-claude-code" / "node_modules"))
    claude.env["ENABLE_TOOL_SEARCH"] = "true"  # Its default on Anthropic's own API, but not on any other address.
    return claude


@pytest.fixture
def oracle(box, bare_claude):
    return Oracle(box, bare_claude)


@pytest.fixture
def codex_models():
    with CodexModels() as api:
        yield api
        api.judge_may_answer.set()


@pytest.fixture
def bare_codex(box, codex_models, node_modules):
    """The real Codex, on PATH, without Spotter."""
    codex = box.codex(codex_models.base_url)
    os.environ.update(box.env)
    return codex


@pytest.fixture
def codex(box, bare_codex):
    box.cli("codex-hook", "install")
    return bare_codex


@pytest.fixture
def bare_copilot(box, node_modules):
    """The real Copilot, on PATH, without Spotter."""
    copilot = Copilot(box)
    # A first prompt waits for two more starts of Copilot, which a busy machine does not manage in the default 3 s.
    copilot.env["SPOTTER_WAIT_SECONDS"] = "15"
    os.environ.update(box.env)
    return copilot


@pytest.fixture
def copilot(bare_copilot, plugin):
    bare_copilot.install(plugin)
    return bare_copilot


@pytest.fixture
def endpoint():
    api = MockChat()
    yield api
    api.stop()


@pytest.fixture
def ask_judge(box):
    """Puts a prompt and one tool to a real judge, which lives as long as the test."""
    worker = Worker(box)

    def ask(name, prompt="ship it", **settings):
        judge = worker.run(worker.app.resources.judges.get, name, Settings(judge=name, **settings))
        return worker.run(judge.consult, Request(prompt), Candidates([examples.DEPLOY]))

    return ask


@pytest.fixture
def judge(box, monkeypatch):
    scripted = ScriptedJudge(box)
    monkeypatch.setattr("spotter.judges.claude.HaikuJudge", lambda *arguments: scripted)
    monkeypatch.setattr("spotter.audit.audit.REPLY_DELAY_SECONDS", 0)
    yield scripted
    scripted.may_answer.set()


@pytest.fixture
def new_talk(box, stocked, judge):
    worker, names = Worker(box), itertools.count()

    def start(folder=box.project):
        worker.run(worker.project(folder).refresh)
        worker.settle()
        return Conversation(worker, folder, f"conversation-{next(names)}")

    return start


@pytest.fixture
def talk(new_talk):
    return new_talk()
