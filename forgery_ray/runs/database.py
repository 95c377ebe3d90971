"""A run's rows as the DuckDB table `verdicts`, wherever the run is."""

import io
import tempfile
import threading
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import UTC, datetime
from typing import IO, Any

import duckdb
from fsspec import AbstractFileSystem

from forgery_ray import storage
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.rows import SCHEMA


@contextmanager
def spilling_database(**settings: Any) -> Iterator[duckdb.DuckDBPyConnection]:
    """In memory until it is too large. It downloads no extension."""
    with tempfile.TemporaryDirectory(prefix="forgery-ray-") as folder:
        config = {"temp_directory": folder, "autoinstall_known_extensions": False, **settings}
        with closing(duckdb.connect(config=config)) as database:
            database.execute("SET enable_progress_bar = false; SET TimeZone = 'UTC'")
            yield database


@contextmanager
def verdicts_of(output: RunOutput, **settings: Any) -> Iterator[duckdb.DuckDBPyConnection]:
    with spilling_database(**settings) as database:
        database.register_filesystem(_Parts(output))
        names = [f"{_Parts.protocol}://{number}" for number in output.part_numbers()]
        rows = database.read_parquet(names) if names else database.from_arrow(SCHEMA.empty_table())
        rows.create_view("verdicts")
        yield database


class _Parts(AbstractFileSystem):
    """Reads through `storage`: DuckDB needs an extension for S3, and takes `[` in a path for a pattern."""

    protocol, cachable = "run", False

    def __init__(self, output: RunOutput) -> None:
        super().__init__()
        self._output = output
        self._opened_at = datetime.now(UTC)

    def _open(self, path: str, *arguments: Any, **options: Any) -> "_Part":
        return _Part(self._output.part_uri(int(path)))

    def info(self, path: str, **options: Any) -> dict[str, Any]:
        with closing(self.open(path)) as part:
            return {"name": path, "type": "file", "size": part.size}

    def glob(self, path: str, *arguments: Any, **options: Any) -> list[str]:
        return [path]

    def modified(self, path: str) -> datetime:
        return self._opened_at


class _Part(ExitStack):
    """DuckDB's threads share an open file, and each seeks and then reads. So each has its own position."""

    def __init__(self, uri: str) -> None:
        super().__init__()
        self._stream: IO[bytes] = self.enter_context(storage.open_stream(uri))[0]
        self.size = self._stream.seek(0, io.SEEK_END)
        self._own, self._reading = threading.local(), threading.Lock()

    def tell(self) -> int:
        return getattr(self._own, "position", 0)

    def seek(self, position: int) -> None:
        self._own.position = position

    def read(self, length: int) -> bytes:
        with self._reading:
            self._stream.seek(self.tell())
            content = self._stream.read(length)
        self.seek(self.tell() + len(content))
        return content
