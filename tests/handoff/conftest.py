import pytest

from rig.window import Window


@pytest.fixture(autouse=True)
def turned_on(box):
    box.configure(handoff=True, judge="none")


@pytest.fixture
def window(box):
    return Window(box)
