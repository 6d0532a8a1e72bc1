import pytest

from rig import traps


@pytest.fixture
def shelved(box):
    box.configure(notes=True, judge="none")
    traps.shelve(box, "lock", traps.LOCK)
    traps.shelve(box, "watchers", traps.WATCHERS)
