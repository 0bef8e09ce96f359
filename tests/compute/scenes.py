"""Groups of tenants, each on chips of its own, so that one measurement serves them all."""

import contextlib
import time

WARM_UP_S = 0.3


@contextlib.contextmanager
def at_work(server, scenes, **options):
    with contextlib.ExitStack() as stack:
        hosted, chip = {}, 0
        for name, tenants in scenes.items():
            hosted[name] = stack.enter_context(server.hosting(tenants, chip, **options))
            chip += max(tenant.load.cards for tenant in tenants)
        for tenants in hosted.values():
            for tenant in tenants:
                tenant.go()
        time.sleep(WARM_UP_S)
        yield hosted


def shares_of(server, hosted, seconds=2):
    """For each scene, the percentage that each of its tenants got of each of its cards."""
    shares = iter(server.shares([each for tenants in hosted.values() for each in tenants], seconds))
    return {
        name: [share for _ in tenants for share in next(shares)] for name, tenants in hosted.items()
    }


def measure(server, scenes, **options):
    with at_work(server, scenes, **options) as hosted:
        return shares_of(server, hosted)


def outside(shares, ranges):
    """The scenes in which a share is out of its range."""
    return {
        name: got
        for name, got in shares.items()
        if not all(
            low <= share <= high for share, (low, high) in zip(got, ranges[name], strict=True)
        )
    }
