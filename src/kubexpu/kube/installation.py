"""The names of an install's objects, and the namespace that they are in."""

from kubexpu.kube.api import Api, ApiError

DEFAULT_LEASE = ("kubexpu", "kubexpu-scheduler")
WEBHOOK = "kubexpu-webhook"
"""The Service, and the Secret with its certificates."""
CONFIGURATION = "kubexpu"
"""The mutating and the validating configuration of the webhooks."""
MUTATING, VALIDATING = (
    f"/apis/admissionregistration.k8s.io/v1/{kind}webhookconfigurations"
    for kind in ("mutating", "validating")
)


async def find_lease(api: Api, lease: tuple[str, str] = DEFAULT_LEASE) -> tuple[str, str]:
    """The default one stands for the install's, in whatever namespace that is.

    The webhook's Service tells. A tenant can make a Lease or a pod of any name, and not that.
    """
    if lease != DEFAULT_LEASE:
        return lease
    try:
        configuration = await api.get(f"{MUTATING}/{CONFIGURATION}")
    except ApiError:
        return lease
    services = (hook["clientConfig"].get("service") for hook in configuration.get("webhooks", ()))
    return next(((each["namespace"], lease[1]) for each in services if each), lease)
