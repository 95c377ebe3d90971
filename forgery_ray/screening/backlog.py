"""The work that is still to do. The listing runs far ahead of the scoring, so it waits on disk."""

import os
import tempfile
import threading
from collections import deque
from collections.abc import Generator
from contextlib import closing

import pyarrow as pa

from forgery_ray import storage
from forgery_ray.screening.packing import pack, unpack


class Backlog:
    """Fills itself from `tables`, on a thread of its own."""

    def __init__(self, tables: Generator[pa.Table, None, None]) -> None:
        self.total = 0
        self._is_listed = self._is_closed = False
        self._failure: Exception | None = None
        self._file = tempfile.TemporaryFile()  # noqa: SIM115
        self._stored: deque[storage.Span] = deque()
        self._loaded: deque[pa.Table] = deque()
        self._taken = 0
        self._thread = threading.Thread(target=self._fill, args=[tables], daemon=True)
        self._thread.start()

    def __len__(self) -> int:
        return self.total - self._taken

    @property
    def is_listed(self) -> bool:
        """Raises whatever stopped the listing."""
        if self._failure:
            raise self._failure
        return self._is_listed

    def take(self, most: int) -> pa.Table:
        pieces, wanted = [], min(most, len(self))
        self._taken += wanted
        while wanted:
            if not self._loaded:
                offset, length = self._stored.popleft()
                self._loaded.append(unpack(os.pread(self._file.fileno(), length, offset)))
            table = self._loaded.popleft()
            pieces.append(table[:wanted])
            if len(table) > wanted:
                self._loaded.appendleft(table[wanted:])
            wanted -= len(pieces[-1])
        return pa.concat_tables(pieces)

    def give_back(self, table: pa.Table) -> None:
        self._loaded.appendleft(table)
        self._taken -= len(table)

    def close(self) -> None:
        self._is_closed = True
        self._thread.join(2)  # It may be waiting for a store.
        self._file.close()

    def _fill(self, tables: Generator[pa.Table, None, None]) -> None:
        try:
            with closing(tables):
                for table in tables:
                    if self._is_closed:
                        return
                    if len(table):
                        span = storage.Span(self._file.tell(), self._file.write(pack(table)))
                        self._file.flush()
                        self._stored.append(span)
                        self.total += len(table)
            self._is_listed = True
        except Exception as error:
            self._failure = error
