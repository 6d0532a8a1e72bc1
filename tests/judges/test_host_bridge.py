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
    async with anyio.create_task_group() as group:
        calls = [group.start_soon(bridge.ask, {"prompt": text}) for text in "ab"]
        polled = [await bridge.next_request("hook", 60) for _ in calls]
        for one in reversed(polled):
            bridge.take_result(one["id"], {"text": one["request"]["prompt"].upper()})
    assert [call.return_value for call in calls] == [{"text": "A"}, {"text": "B"}]


async def test_a_poll_that_comes_after_its_hook_has_finished_leaves_at_once(bridge):
    bridge.release_poll("hook")
    assert await bridge.next_request("hook", 3600) is None


async def test_an_open_poll_leaves_when_its_own_hook_has_finished(bridge):
    async with anyio.create_task_group() as group:
        ours, other = (group.start_soon(bridge.next_request, hook, 3600) for hook in ("ours", "other"))
        await anyio.wait_all_tasks_blocked()
        bridge.release_poll("ours")
        assert await ours is None
        assert other.status is other.Status.PENDING
        group.cancel()


async def test_once_no_poll_has_come_none_is_waited_for(bridge):
    bridge.expect_module()
    assert await bridge.ask({}) is None
    assert not await bridge.has_module()


async def test_a_result_after_the_time_limit_is_dropped(bridge):
    bridge.note_contact()
    async with anyio.create_task_group() as group:
        call = group.start_soon(bridge.ask, {})
        polled = await bridge.next_request("hook", 60)
        call.cancel()
    bridge.take_result(polled["id"], {"text": "late"})
    assert call.status is call.Status.CANCELLED


async def test_a_call_is_called_off_when_the_host_leaves(bridge):
    bridge.note_contact()
    async with anyio.create_task_group() as group:
        call = group.start_soon(bridge.ask, {})
        await bridge.next_request("hook", 60)
        bridge.close()
    assert call.return_value == {"reason": "aborted"}
