"""An Ascend chip's fault codes, as it lists them and as it announces them."""

import logging
import threading

from kubexpu.vendors.ascend.chips import Npu, if_known
from kubexpu.vendors.ascend.dcmi import NO_CHIP, Dcmi, DcmiError, FaultEvent
from kubexpu.vendors.codes import ascend_code
from kubexpu.vendors.driver import Listener
from kubexpu.vendors.faults import NO_CONTACT, Reading, Symptom

_MINOR, _CRITICAL = 1, 3
_ABSENT = 0xFFFFFFFF

log = logging.getLogger(__name__)


class AscendHealth:
    def __init__(self, dcmi: Dcmi) -> None:
        self._dcmi = dcmi
        self._listeners: dict[int, Listener] = {}
        """By logic id."""
        self._severities: dict[int, int] = {}
        """By code. Only events give them; a chip's health is the worst of all its codes."""
        self._first_to_listen = threading.Lock()

    def examine(self, npu: Npu) -> Reading:
        try:
            health, codes = self._health_and_codes(npu)
        except DcmiError as error:
            if error.code in NO_CHIP:
                return NO_CONTACT
            raise
        # A chip whose heartbeat is lost is called critical, whether or not it has a code.
        if health == _ABSENT or (health == _CRITICAL and not codes):
            return NO_CONTACT
        return Reading(symptoms=tuple(self._symptom(npu, code, health) for code in codes))

    def listen(self, npu: Npu, listener: Listener) -> None:
        self._listeners[npu.logic_id] = listener
        # One subscription covers all chips, and cannot be ended.
        if self._first_to_listen.acquire(blocking=False):
            try:
                self._dcmi.subscribe(self._deliver)
            except DcmiError as error:
                log.warning("the Ascend chips send no events, and are only polled: %s", error)

    def _health_and_codes(self, npu: Npu) -> tuple[int, list[int]]:
        health = self._dcmi.health(npu.address)
        try:
            codes = self._dcmi.fault_codes(npu.address)
        except DcmiError:
            # This call reports every failure as the driver's. Only the health can blame the chip.
            if (health := self._dcmi.health(npu.address)) in (_CRITICAL, _ABSENT):
                return health, []
            raise
        if codes or health == _CRITICAL:
            health = self._dcmi.health(npu.address)  # It may predate the codes.
        return health, codes

    def _symptom(self, npu: Npu, code: int, health: int) -> Symptom:
        description = if_known(self._dcmi.describe_fault, npu.address, code) or ""
        severity = self._severities.get(code, health)
        return Symptom(ascend_code(code), description, grave=severity > _MINOR)

    def _deliver(self, event: FaultEvent) -> None:
        if not event.recovered:
            self._severities[event.code] = event.severity
        if listener := self._listeners.get(event.logic_id):
            code = ascend_code(event.code)
            symptom = Symptom(code, event.name, grave=event.severity > _MINOR)
            listener(symptom if event.one_off else None)
