"""Paces the leader's writes: those that place pods go before those that tell about it."""

import asyncio
from collections import deque
from collections.abc import Awaitable, Callable
from http import HTTPStatus
from typing import NoReturn, TypeVar

from kubexpu.kube.api import ApiError

T = TypeVar("T")

CONCURRENT_WRITES = 48
CONCURRENT_NOTICES = 16
MOST_NOTICES_DEFERRED = 10_000
FIRST_PAUSE_SECONDS = 0.25
LONGEST_PAUSE_SECONDS = 8
CALM_SECONDS = 10
"""After this long without a 429, twice as many writes are tried at once."""


class Writer:
    def __init__(self, check_lease: Callable[[], None]) -> None:
        self._check_lease = check_lease
        self._slots = asyncio.Semaphore(CONCURRENT_WRITES)
        self._slots_given_up = 0
        self._slots_changed = 0.0
        self._backlog = 0
        self._has_room = asyncio.Event()
        self._has_room.set()
        self._notices: deque[Callable[[], Awaitable[None]]] = deque()
        self._has_notices = asyncio.Event()
        self._is_quiet = asyncio.Event()
        self._is_quiet.set()
        self._pause = FIRST_PAUSE_SECONDS
        self._resume_at = 0.0

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            for number in range(CONCURRENT_NOTICES):
                tasks.create_task(self._send_notices(always=number == 0))

    async def wait_for_room(self) -> None:
        """A decision that waits long for its write may be out of date by then."""
        await self._has_room.wait()

    async def now(self, call: Callable[[], Awaitable[T]]) -> T:
        self._count(1)
        try:
            await self._slots.acquire()
            refused = False
            try:
                return await self.politely(call)
            except ApiError as error:
                refused = error.status == HTTPStatus.TOO_MANY_REQUESTS
                raise
            finally:
                self._release_slot(refused)
        finally:
            self._count(-1)

    def later(self, notice: Callable[[], Awaitable[None]]) -> None:
        self._notices.append(notice)
        self._has_notices.set()
        if len(self._notices) > MOST_NOTICES_DEFERRED:
            self._is_quiet.set()

    async def politely(self, call: Callable[[], Awaitable[T]]) -> T:
        """A 429 pauses all writes for as long as it says, and longer each time it comes again."""
        await self._wait_out_pause()
        try:
            result = await call()
        except ApiError as error:
            now = asyncio.get_running_loop().time()
            if error.status == HTTPStatus.TOO_MANY_REQUESTS and now >= self._resume_at:
                self._resume_at = now + max(self._pause, error.retry_after)
                self._pause = min(2 * self._pause, LONGEST_PAUSE_SECONDS)
            raise
        self._pause = FIRST_PAUSE_SECONDS
        return result

    def _release_slot(self, refused: bool) -> None:
        """A write that was one too many keeps its slot, so that the next burst is not."""
        now, left = asyncio.get_running_loop().time(), CONCURRENT_WRITES - self._slots_given_up
        regained = 0
        if refused:
            regained, self._slots_changed = -(left > 1), now
        elif now >= self._slots_changed + CALM_SECONDS:
            regained, self._slots_changed = min(left, self._slots_given_up), now
        self._slots_given_up -= regained
        for _ in range(1 + regained):
            self._slots.release()

    async def _wait_out_pause(self) -> None:
        while (left := self._resume_at - asyncio.get_running_loop().time()) > 0:
            await asyncio.sleep(left)
        self._check_lease()

    async def _send_notices(self, *, always: bool) -> NoReturn:
        while True:
            await self._has_notices.wait()
            if not always:
                await self._is_quiet.wait()
            await self._wait_out_pause()
            if self._notices:
                await self._notices.popleft()()
                await asyncio.sleep(0)  # A notice may find that it has nothing to write.
            else:
                self._has_notices.clear()

    def _count(self, change: int) -> None:
        self._backlog += change
        _set(self._has_room, self._backlog < CONCURRENT_WRITES)
        _set(self._is_quiet, not self._backlog or len(self._notices) > MOST_NOTICES_DEFERRED)


def _set(event: asyncio.Event, value: bool) -> None:
    (event.set if value else event.clear)()
