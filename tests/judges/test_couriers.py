from concurrent.futures import ThreadPoolExecutor

import pytest

from spotter.judges.couriers import CALLED_OFF, Couriers


@pytest.fixture
def couriers():
    couriers = Couriers()
    couriers.note_visit()
    return couriers


@pytest.fixture
def pool():
    with ThreadPoolExecutor() as pool:
        yield pool


def test_each_question_gets_its_own_answer(couriers, pool):
    calls = [pool.submit(couriers.carry, {"prompt": text}, 60) for text in "ab"]
    errands = [couriers.next_errand("hook", 60) for _ in calls]
    for errand in reversed(errands):
        couriers.accept(errand["id"], {"text": errand["request"]["prompt"].upper()})
    assert [call.result() for call in calls] == [{"text": "A"}, {"text": "B"}]


def test_a_courier_that_comes_after_its_dismissal_leaves_at_once(couriers):
    couriers.dismiss("hook")
    assert couriers.next_errand("hook", 3600) is None


def test_once_no_courier_has_come_none_is_waited_for():
    couriers = Couriers()
    couriers.expect()
    assert couriers.carry({}, 3600) is None
    assert not couriers.wait_for_first()


def test_an_answer_after_the_timeout_is_dropped(couriers, pool):
    call = pool.submit(couriers.carry, {}, 0.01)
    errand = couriers.next_errand("hook", 60)
    with pytest.raises(TimeoutError):
        call.result()
    couriers.accept(errand["id"], {"text": "late"})


def test_a_call_is_called_off_when_the_host_leaves(couriers, pool):
    call = pool.submit(couriers.carry, {}, 3600)
    couriers.next_errand("hook", 60)
    couriers.close()
    assert call.result() == CALLED_OFF
