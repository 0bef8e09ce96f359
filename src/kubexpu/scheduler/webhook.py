"""Serves admission reviews. An error here is a 500, which the API server lets pass."""

import base64
import time
from collections.abc import Awaitable, Callable
from http import HTTPStatus

import msgspec
from aiohttp import web
from aiohttp.typedefs import Handler

from kubexpu.inputs import decode_objects
from kubexpu.kube.api import LARGEST_OBJECT_BYTES, Json
from kubexpu.kube.pods import read_pod
from kubexpu.model.dialects import InvalidRequest
from kubexpu.placement.cluster import Cluster
from kubexpu.scheduler.admission import Admission, Denied, Warn
from kubexpu.scheduler.quota_gate import QuotaGate

LARGEST_REVIEW_BYTES = 2 * LARGEST_OBJECT_BYTES + 1024**2
"""An update's review holds the object twice. A review that we refused to read would pass."""

NEVER_FITS = "ask for less, or have the quota raised"
CANNOT_WAIT = "only a pod that kubexpu schedules can wait for room"

Observe = Callable[[bool, float], None]
"""Is told whether a review was allowed, and the seconds that it took."""


def webhook_app(
    admission: Admission,
    state: Cluster,
    quotas: QuotaGate,
    observe: Observe = lambda *_: None,
    check_eviction: Callable[[Json], Awaitable[None]] | None = None,
) -> web.Application:
    async def mutate(review: Json, warn: Warn) -> list[Json]:
        return await admission.patch_new_pod(
            review["object"], review["namespace"], [load.node for load in state.loads], warn
        )

    async def validate(review: Json, _: Warn) -> None:
        new, old = review["object"], review.get("oldObject")
        if review["kind"]["kind"] != "Pod":
            admission.check_workload(new, old, [load.node for load in state.loads])
        elif old is not None:
            admission.check_pod_update(new, old, review["userInfo"]["username"])
        elif refusal := quotas.admit(read_pod(new), dry_run=review.get("dryRun", False)):
            raise Denied(f"{refusal}; {NEVER_FITS if refusal.lasting else CANNOT_WAIT}")

    app = web.Application(client_max_size=LARGEST_REVIEW_BYTES)
    app.router.add_post("/mutate", _reviewing(mutate, observe))
    app.router.add_post("/validate", _reviewing(validate, observe))
    if check_eviction:
        app.router.add_post("/evict", _reviewing(lambda review, _: check_eviction(review), observe))
    return app


def _reviewing(
    decide: Callable[[Json, Warn], Awaitable[list[Json] | None]], observe: Observe
) -> Handler:
    async def handle(request: web.Request) -> web.Response:
        began = time.perf_counter()
        try:
            review = decode_objects(await request.read())["request"]
            response = {"uid": review["uid"], "allowed": True}
        except (ValueError, KeyError, TypeError, OSError) as error:  # The caller may have hung up.
            raise web.HTTPBadRequest(text="expected an AdmissionReview") from error
        warnings: list[str] = []
        try:
            if patch := await decide(review, warnings.append):
                encoded = base64.b64encode(msgspec.json.encode(patch)).decode()
                response |= {"patchType": "JSONPatch", "patch": encoded}
            if warnings:
                response["warnings"] = warnings
        except (InvalidRequest, Denied) as error:
            status = {"code": HTTPStatus.BAD_REQUEST, "message": str(error)}
            response |= {"allowed": False, "status": status}
        observe(response["allowed"], time.perf_counter() - began)
        return web.json_response(
            {"apiVersion": "admission.k8s.io/v1", "kind": "AdmissionReview", "response": response}
        )

    return handle
