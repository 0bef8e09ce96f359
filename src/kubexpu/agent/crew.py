"""Tasks that come and go with the things that they serve."""

import asyncio
from collections.abc import Callable, Coroutine, Iterable
from typing import Any


class Crew:
    """One task of the same job for each name."""

    def __init__(
        self, tasks: asyncio.TaskGroup, job: Callable[[str], Coroutine[Any, Any, None]]
    ) -> None:
        self._tasks = tasks
        self._job = job
        self._running: dict[str, asyncio.Task[None]] = {}

    def keep(self, names: Iterable[str]) -> None:
        wanted = dict.fromkeys(names)
        for name in self._running.keys() - wanted:
            self._running.pop(name).cancel()
        for name in wanted:
            if name not in self._running:
                self._running[name] = self._tasks.create_task(self._job(name))
