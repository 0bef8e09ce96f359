import asyncio

from builders import pod

from kubexpu.scheduler.queue import PodQueue


def take_all(queue, count, after_each=lambda _: None):
    async def take():
        taken = []
        for _ in range(count):
            taken.append(await asyncio.wait_for(queue.take(), 10))
            after_each(taken[-1])
        return taken

    return asyncio.run(take())


def test_priority_goes_first_then_age_and_a_discarded_pod_not_at_all():
    old, new, urgent, gone = pod(created="1"), pod(created="2"), pod(created="3", priority=9), pod()
    queue = PodQueue()
    for each in (new, gone, old, urgent, new):
        queue.add(each)
    queue.discard(gone.uid)
    assert take_all(queue, 3) == [urgent, old, new]


def test_pods_that_never_fit_do_not_starve_a_newer_one_however_often_they_are_woken():
    stuck, new = [pod(created="1") for _ in range(5)], pod(created="2")
    queue = PodQueue()
    for each in (*stuck, new):
        queue.add(each)

    def refuse(taken):
        queue.park(taken)
        queue.wake_parked()

    taken = take_all(queue, 12, refuse)
    assert taken[5] == taken[11] == new


def test_freed_room_goes_to_a_parked_pod_before_a_newer_one():
    old, new = pod(created="1"), pod(created="2")
    queue = PodQueue()
    queue.park(old)
    queue.wake_parked()
    queue.add(new)
    assert take_all(queue, 2) == [old, new]
