import itertools

import pytest

from rig.conversation import Conversation, ScriptedJudge
from spotter.hosts import HOSTS
from spotter.judge import JUDGES
from spotter.watcher import Watcher


@pytest.fixture
def judge(monkeypatch):
    scripted = ScriptedJudge()
    monkeypatch.setitem(JUDGES, "haiku", lambda folder, settings: scripted)
    return scripted


@pytest.fixture
def new_talk(box, stocked, judge):
    watcher, names = Watcher(HOSTS["claude"], box.spotter_home), itertools.count()

    def start(folder=box.project):
        watcher.workspace(folder)
        watcher.background.finish(60)
        return Conversation(watcher, folder, f"conversation-{next(names)}")

    return start


@pytest.fixture
def talk(new_talk):
    return new_talk()
