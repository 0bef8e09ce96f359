"""A mirror for a person, who may lack a right, and must be told when the copy is not current."""

import asyncio
from http import HTTPStatus
from typing import NoReturn, TypeVar

from kubexpu.kube.api import ApiError
from kubexpu.kube.mirror import RETRY_SECONDS, Mirror

T = TypeVar("T")

POLL_SECONDS = 10
"""Between lists, for what may be listed and not watched, or not even listed."""


class Feed(Mirror[T]):
    error: ApiError | None = None
    """Why the last list failed. After a refusal `items` is empty; otherwise it is out of date."""
    _version: str | None = None

    @property
    def forbidden(self) -> bool:
        return self.error is not None and self.error.status == HTTPStatus.FORBIDDEN

    async def load(self) -> None:
        try:
            self._version, self.error = await self.list_once(), None
        except ApiError as error:
            undefined = self._optional and error.status == HTTPStatus.NOT_FOUND
            self._version, self.error = None, None if undefined else error
            if not error.transient and error.status != HTTPStatus.GONE:
                self.clear()

    async def run(self) -> NoReturn:
        """Goes on from `load`."""
        while True:
            error = self.error
            try:
                while self._version:
                    self._version = await self.watch_once(self._version)
            except ApiError as ending:
                error = ending
            passing = error and (error.transient or error.status == HTTPStatus.GONE)
            await asyncio.sleep(RETRY_SECONDS if passing else POLL_SECONDS)
            await self.load()
