"""A node loses power, and with it the agent's pod and both schedulers."""

import pytest
from cluster.harness import eventually
from restarts.tenants import assert_has_its_own, in_phase, reboot
from restarts.test_reboot import deployment

from chart.releases import Release, new_space, without_kubexpu

pytestmark = [pytest.mark.slow, pytest.mark.timeout(600)]


def test_the_release_comes_back_and_a_slice_has_its_limit_again(tmp_path, image):
    with without_kubexpu(tmp_path, [("910b", "containerd")], [image]) as sandbox:
        (release := Release(sandbox)).install()
        space = new_space(sandbox, "tenants")
        space.create(deployment("service", 7000))
        (before,) = eventually(lambda: in_phase(space, "Running"))

        reboot(sandbox)
        # A sandbox's node forgets its images, so the webhook stays down until they are loaded.
        (stray,) = eventually(lambda: in_phase(space, "Pending"))
        assert in_phase(space, "Failed") == [before]
        assert space.get(stray)["spec"]["schedulerName"] == "default-scheduler"
        sandbox.command("sandbox", "load", str(image), check=True)
        release.settled()

        (after,) = eventually(lambda: in_phase(space, "Running"))
        assert_has_its_own(space, after, 7000)
