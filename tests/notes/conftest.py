import pytest

from rig import traps


@pytest.fixture
def saved_notes(box):
    box.configure(notes=True, judge="none")
    traps.save_note(box, "lock", traps.LOCK)
    traps.save_note(box, "watchers", traps.WATCHERS)
