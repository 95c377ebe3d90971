"""Files on a local or mounted disk."""

import fcntl
import os
import stat
import uuid
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import IO

from forgery_ray.iteration import batched
from forgery_ray.storage.base import Conflict, Entry, Fetched, Span, StorageError

SORTED_ENTRIES = 10_000  # A larger folder is sorted in pieces, so that it is never all in memory.
PARTIAL = ".forgery-ray-partial"


def is_file(path: str) -> bool:
    with _translated(path):
        return stat.S_ISREG(Path(path).stat().st_mode)


def entries(folder: str, without: str | None) -> Iterator[Entry]:
    with _translated(folder):
        if Path(folder).is_dir():
            yield from _walk(folder, (), Path(without).resolve() if without else None)


@contextmanager
def open_stream(path: str, seconds: float) -> Iterator[tuple[IO[bytes], str]]:
    with _translated(path):
        if not path.startswith("/") or "\0" in path:
            raise StorageError("not_found", "The `uri` is neither a local path nor an s3:// address.")
        status = Path(path).stat()
        if stat.S_ISDIR(status.st_mode):
            os.scandir(path).close()  # Raises the cause, for a folder that could not be listed.
        if not stat.S_ISREG(status.st_mode):  # Opening a pipe would wait for ever.
            raise StorageError("not_found", f"{path} is not a file.")
        file = Path(path).open("rb")  # noqa: SIM115
    with file:
        yield file, _version(os.fstat(file.fileno()))


def fetch(path: str, max_bytes: float, unless: str | None, span: Span | None, seconds: float) -> Fetched:
    with open_stream(path, seconds) as (file, version), _translated(path):
        offset, size = span or Span(0, os.fstat(file.fileno()).st_size)
        file.seek(offset)
        return Fetched(None if size > max_bytes or version == unless else file.read(size), version, size)


def write(path: str, content: bytes, seconds: float) -> None:
    with _translated(path), _staged(path, content, None) as partial:
        partial.replace(path)


def replace(path: str, content: bytes, version: str | None, staging: str | None, seconds: float) -> str:
    with _translated(path), _staged(path, content, staging) as partial, _locked(Path(path).parent):
        if (_version(Path(path).stat()) if Path(path).exists() else None) != version:
            raise Conflict.over(path)
        partial.replace(path)
        return _version(Path(path).stat())


def delete(path: str) -> None:
    with _translated(path):
        Path(path).unlink(missing_ok=True)


def remove_partial_files(folder: str) -> None:
    for partial in Path(folder).glob(f"*{PARTIAL}"):
        delete(str(partial))


def check_can_be_folder(path: str) -> None:
    with _translated(path):
        nearest = next(each for each in (Path(path), *Path(path).parents) if each.exists())
    if not nearest.is_dir():
        raise StorageError("storage_error", f"{nearest} is a file, so {path} cannot be used as a folder.")
    if not os.access(nearest, os.W_OK):
        raise StorageError("access_denied", f"{nearest} is not writable.")


def _version(status: os.stat_result) -> str:
    # The change time, because copying tools restore the modification time.
    return f"{status.st_size}-{status.st_mtime_ns}-{status.st_ctime_ns}"


def _walk(folder: str, ancestors: tuple[Path, ...], without: Path | None) -> Iterator[Entry]:
    real = Path(folder).resolve()
    if real in ancestors:  # A link back up the tree.
        return
    if without and real.is_relative_to(without) and ancestors and not ancestors[0].is_relative_to(without):
        return
    try:
        listing = os.scandir(folder)
    except OSError:
        if not ancestors:
            raise
        yield Entry(folder, None)  # Reading it fails too, which gives it an error row.
        return
    with listing:
        for paths in batched((entry.path for entry in listing), SORTED_ENTRIES):
            for path in sorted(paths):
                status = None
                with suppress(OSError):
                    status = os.stat(path)  # noqa: PTH116
                if status and stat.S_ISDIR(status.st_mode):
                    yield from _walk(path, (*ancestors, real), without)
                else:
                    yield Entry(path, _version(status) if status else None)


@contextmanager
def _staged(path: str, content: bytes, staging: str | None) -> Iterator[Path]:
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    partial = Path(staging or Path(path).parent, f".{uuid.uuid4().hex}{PARTIAL}")
    try:
        with partial.open("wb") as file:
            file.write(content)
            file.flush()
            os.fsync(file.fileno())
        yield partial
    finally:
        partial.unlink(missing_ok=True)


@contextmanager
def _locked(folder: Path) -> Iterator[None]:
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX)
        yield
    finally:
        os.close(descriptor)


@contextmanager
def _translated(path: str) -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, NotADirectoryError) as error:
        raise StorageError("not_found", f"{path} does not exist.") from error
    except PermissionError as error:
        raise StorageError("access_denied", f"Access to {error.filename or path} was denied.") from error
    except OSError as error:
        raise StorageError("storage_error", f"{path} could not be used: {error.strerror or error}.") from None
