"""A GPU's Xid events, and the traces that some of them leave."""

import logging
import threading
from collections.abc import Callable
from contextlib import suppress
from typing import Any, TypeVar

import pynvml

from kubexpu.vendors.codes import xid_code
from kubexpu.vendors.driver import DriverError, Listener
from kubexpu.vendors.faults import NO_CONTACT, Reading, Symptom
from kubexpu.vendors.nvidia.gpus import handle_of

_DOUBLE_BIT_ECC, _REMAP_PENDING, _REMAP_FAILED = 48, 63, 64
_GONE = (
    pynvml.NVML_ERROR_GPU_IS_LOST,
    pynvml.NVML_ERROR_NOT_FOUND,
    pynvml.NVML_ERROR_RESET_REQUIRED,
)
_UNSUPPORTED = (pynvml.NVML_ERROR_NOT_SUPPORTED, pynvml.NVML_ERROR_FUNCTION_NOT_FOUND)
_WAIT_MS = 30_000

log = logging.getLogger(__name__)
T = TypeVar("T")


def examine_gpu(uuid: str) -> Reading:
    try:
        handle = handle_of(uuid)
        pynvml.nvmlDeviceGetMemoryInfo(handle)  # The one question that every GPU must answer.
        counter = (pynvml.NVML_MEMORY_ERROR_TYPE_UNCORRECTED, pynvml.NVML_VOLATILE_ECC)
        errors = _if_supported(pynvml.nvmlDeviceGetTotalEccErrors, handle, *counter)
        *_, pending, failed = _if_supported(pynvml.nvmlDeviceGetRemappedRows, handle) or (0, 0)
        energy = _if_supported(pynvml.nvmlDeviceGetTotalEnergyConsumption, handle)
    except pynvml.NVMLError as error:
        if error.value in _GONE:
            return NO_CONTACT
        raise DriverError(f"NVML returned {error.value}: {error}") from error
    traces = {_DOUBLE_BIT_ECC: errors, _REMAP_PENDING: pending, _REMAP_FAILED: failed}
    symptoms = tuple(Symptom(xid_code(xid)) for xid, present in traces.items() if present)
    return Reading(symptoms=symptoms, odometer=energy)


class XidEvents:
    """An event set and a thread for each GPU, so that an error on one deafens no other."""

    def __init__(self) -> None:
        self._listeners: dict[str, Listener] = {}
        self._covered: set[str] = set()

    def listen(self, uuid: str, listener: Listener) -> None:
        self._listeners[uuid] = listener
        if uuid in self._covered:
            return
        try:
            events = _subscribe(handle_of(uuid))
        except pynvml.NVMLError as error:
            if error.value in _UNSUPPORTED:
                log.warning("%s sends no events, and is only polled", uuid)
                self._covered.add(uuid)
            return
        self._covered.add(uuid)
        threading.Thread(target=self._deliver, args=(uuid, events), daemon=True).start()

    def _deliver(self, uuid: str, events: Any) -> None:
        try:
            while True:
                with suppress(pynvml.NVMLError_Timeout):
                    event = pynvml.nvmlEventSetWait_v2(events, _WAIT_MS)
                    self._listeners[uuid](Symptom(xid_code(event.eventData)))
        except pynvml.NVMLError as error:
            log.debug("waiting for the events of %s: %s", uuid, error)
            with suppress(pynvml.NVMLError):
                pynvml.nvmlEventSetFree(events)
        finally:
            self._covered.discard(uuid)


def _subscribe(handle: Any) -> Any:
    events = pynvml.nvmlEventSetCreate()
    try:
        pynvml.nvmlDeviceRegisterEvents(handle, pynvml.nvmlEventTypeXidCriticalError, events)
    except pynvml.NVMLError:
        pynvml.nvmlEventSetFree(events)
        raise
    return events


def _if_supported(read: Callable[..., T], *arguments: object) -> T | None:
    try:
        return read(*arguments)
    except pynvml.NVMLError as error:
        if error.value not in _UNSUPPORTED:
            raise
        return None
