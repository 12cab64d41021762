"""A store for dry runs."""

from contextlib import AbstractContextManager
from typing import IO

from waypost.errors import Conflict
from waypost.stores.base import Blob, Item, Store


class DryStore:
    """Reads from another store, or from nothing, and throws every write away."""

    def __init__(self, inner: Store | None) -> None:
        self._inner = inner
        self.location = inner.location if inner else ""

    def read(self, key: str) -> Blob | None:
        return self._inner.read(key) if self._inner else None

    def open(self, key: str, version: str | None = None) -> AbstractContextManager[IO[bytes]]:
        if self._inner is None:
            raise Conflict(f"{key} is gone.")
        return self._inner.open(key, version)

    def stat(self, key: str) -> Item | None:
        return self._inner.stat(key) if self._inner else None

    def items(self, prefix: str) -> list[Item]:
        return self._inner.items(prefix) if self._inner else []

    def folders(self, prefix: str) -> list[str]:
        return self._inner.folders(prefix) if self._inner else []

    def put(self, key: str, body: bytes | IO[bytes]) -> str:
        return ""

    def swap(self, key: str, data: bytes, expected: str | None) -> str:
        return ""

    def delete(self, key: str) -> None:
        return None
