import anyio
import pytest

from spotter.judges.host_bridge import HostBridge

pytestmark = pytest.mark.anyio


@pytest.fixture
async def bridge():
    bridge = HostBridge()
    yield bridge
    bridge.close()


async def test_each_request_gets_its_own_result(bridge):
    bridge.note_contact()
    bridge.keep_polling("user_input")
    async with anyio.create_task_group() as group:
        calls = [group.start_soon(bridge.ask, {"stage": "user_input", "prompt": text}) for text in "ab"]
        polled = [await bridge.poll("user_input", 60) for _ in calls]
        for one in reversed(polled):
            bridge.take_result(one["id"], {"text": one["request"]["prompt"].upper()})
    assert [call.return_value for call in calls] == [{"text": "A"}, {"text": "B"}]


async def test_a_poll_that_comes_after_its_audit_has_finished_leaves_at_once(bridge):
    bridge.keep_polling("user_input")()
    assert await bridge.poll("user_input", 3600) == {"lines": []}


async def test_an_open_poll_leaves_when_the_audits_of_its_stage_have_finished(bridge):
    release = bridge.keep_polling("user_input")
    bridge.keep_polling("turn_end")
    async with anyio.create_task_group() as group:
        ours, other = (group.start_soon(bridge.poll, stage, 3600) for stage in ("user_input", "turn_end"))
        await anyio.wait_all_tasks_blocked()
        release()
        assert await ours == {"lines": []}
        assert other.status is other.Status.PENDING
        group.cancel()


async def test_once_no_poll_has_come_none_is_waited_for(bridge):
    bridge.expect_module()
    assert await bridge.ask({"stage": "user_input"}) is None
    assert not await bridge.has_module()


async def test_a_result_after_the_time_limit_is_dropped(bridge):
    bridge.note_contact()
    bridge.keep_polling("user_input")
    async with anyio.create_task_group() as group:
        call = group.start_soon(bridge.ask, {"stage": "user_input"})
        polled = await bridge.poll("user_input", 60)
        call.cancel()
    bridge.take_result(polled["id"], {"text": "late"})
    assert call.status is call.Status.CANCELLED


async def test_a_call_is_called_off_when_the_host_leaves(bridge):
    bridge.note_contact()
    bridge.keep_polling("user_input")
    async with anyio.create_task_group() as group:
        call = group.start_soon(bridge.ask, {"stage": "user_input"})
        await bridge.poll("user_input", 60)
        bridge.close()
    assert call.return_value == {"reason": "aborted"}
