"""Codex starts a relay for each sub-agent. Those of one conversation share a worker."""

import pytest

from rig.examples import MIGRATION, ORDINARY, RELEASE, WANTS_MIGRATION, WANTS_RELEASE
from rig.relay_client import RelayClient
from rig.sandbox import has_ended, wait_until, write_skill


@pytest.fixture
def new_relay(box):
    box.configure(judge="none")
    for name, description in (RELEASE, MIGRATION):
        write_skill(box.project / ".agents" / "skills" / name, description)
    return lambda **env: RelayClient(box, arguments=("--host", "codex"), CLAUDE_PROJECT_DIR=None, **env)


def test_a_second_relay_borrows_the_worker_and_outlives_it(box, new_relay):
    with new_relay() as guest:
        with new_relay() as owner:
            owner.prompt(ORDINARY)
            (worker,) = owner.children()
            assert "release-notes" in str(guest.prompt(WANTS_RELEASE))
            assert guest.children() == []
        wait_until(lambda: has_ended(worker.pid))
        answer = guest.prompt(WANTS_MIGRATION)
        assert answer["systemMessage"] == "Spotter suggested the database-migration skill"
    wait_until(lambda: not any((box.spotter_home / "windows").iterdir()))


def test_another_conversation_has_its_own(new_relay):
    with new_relay() as one, new_relay() as other:
        one.prompt(ORDINARY)
        other.prompt(ORDINARY, session_id="two")
        assert len(other.children()) == 1


def test_a_killed_worker_is_replaced_and_shared_again(new_relay):
    with new_relay() as owner, new_relay() as guest:
        owner.prompt(ORDINARY)
        guest.prompt(ORDINARY)
        (worker,) = owner.children()
        worker.kill()
        wait_until(lambda: "release-notes" in str(owner.prompt(WANTS_RELEASE)))
        assert "database-migration" in str(guest.prompt(WANTS_MIGRATION))


def test_a_stuck_lender_is_given_up(new_relay):
    with new_relay() as owner, new_relay() as guest:
        owner.prompt(ORDINARY)
        (worker,) = owner.children()
        worker.suspend()
        assert "did not answer in time" in guest.prompt(ORDINARY, patience=0.3)["systemMessage"]
        assert "release-notes" in str(guest.prompt(WANTS_RELEASE, patience=60))
        worker.resume()


def test_a_home_too_long_for_a_socket_only_costs_a_worker(box, new_relay):
    home = {"SPOTTER_HOME": str(box.root / ("long" * 30)), "SPOTTER_AUDITOR_BACKEND": "none"}
    with new_relay(**home) as owner, new_relay(**home) as guest:
        owner.prompt(ORDINARY)
        assert "release-notes" in str(guest.prompt(WANTS_RELEASE))


def test_a_worker_that_saw_no_hook_is_told_the_project(box, new_relay):
    with new_relay() as relay:
        relay.prompt(ORDINARY)
        (worker,) = relay.children()
        worker.kill()
        wait_until(lambda: has_ended(worker.pid))
        status = wait_until(lambda: relay.request("tools/call", name="status")["result"].get("structuredContent"))
    assert status["project"] == str(box.project)
