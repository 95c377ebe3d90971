"""What both kinds of store return and raise."""

from typing import NamedTuple

from forgery_ray.errors import ItemError

FETCH_ERROR_CODES = ("not_found", "access_denied", "storage_error")
DEADLINE = 30.0  # Seconds for one operation, with its retries.


class StorageError(ItemError):
    """The store did not do what was asked."""


class Conflict(StorageError):
    """The file is no longer the version that the caller knew."""

    @classmethod
    def over(cls, uri: str) -> "Conflict":
        return cls("storage_error", f"{uri} was changed while it was in use.")


class Entry(NamedTuple):
    """A version is any text that changes when the file does."""

    uri: str
    version: str | None


class Span(NamedTuple):
    offset: int
    length: int


class Fetched(NamedTuple):
    content: bytes | None  # None when it was not wanted: too large, or the version that the caller has.
    version: str
    size: int
