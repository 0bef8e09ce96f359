"""The simulated kernel that waits for its peers, with no limiter."""

import time

from benchmarks._tenants import Load, Tenant


def test_a_kernel_keeps_its_chip_busy_until_its_peer_comes(server):
    rank = Tenant(0, Load(1000, batch=1, group=7, reports=True))
    with (
        server.hosting([rank], 0, limited=False) as [early],
        server.hosting([rank], 1, limited=False) as [late],
    ):
        early.go()
        while server.shares([early], 0.1)[0][0] < 99:
            continue
        assert early.batch_times_us() == []

        late.go()
        while len(early.batch_times_us()) < 20:
            time.sleep(0.01)
        late.processes[0].kill()
        late.processes[0].wait()
        assert abs(len(early.batch_times_us()) - len(late.batch_times_us())) <= 2
