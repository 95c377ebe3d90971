"""WebDataset shards: tar files in which neighbours that share a stem are one sample."""

import gzip
import itertools
import json
import posixpath
import tarfile
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from typing import IO, Any, NamedTuple, cast

from forgery_ray.errors import ItemError
from forgery_ray.sources.source import Member

GZIP_MAGIC = b"\x1f\x8b"
LABEL_SUFFIXES = ("cls", "cls2", "class", "label")
ARRAY_SUFFIXES = ("npy", "npz", "pt", "pth", "pyd", "pkl", "pickle", "mp", "msgpack")
NOT_IMAGES = (*LABEL_SUFFIXES, *ARRAY_SUFFIXES, "json", "txt", "text", "xml", "yaml")
MASKS = ("mask", "seg")
LARGEST_NOTE = 2**20
# tarfile trusts a header's sizes and numbers, so damage raises more than TarError.
DAMAGE = (
    tarfile.TarError,
    zlib.error,
    OSError,
    EOFError,
    ValueError,
    OverflowError,
    IndexError,
    MemoryError,
    RecursionError,
)


class _File(NamedTuple):
    header: tarfile.TarInfo
    stem: str
    suffixes: list[str]
    cells: dict[str, Any]


def tar_members(stream: IO[bytes], uri: str) -> Iterator[Member]:
    container = "gzip" if stream.read(2) == GZIP_MAGIC else "tar"
    stream.seek(0)
    try:
        tar = tarfile.TarFile(fileobj=unpacked(stream, container), encoding="utf-8")
    except DAMAGE:
        return
    files: list[_File] = []
    try:
        for file in _files(tar):
            if files and file.stem != files[0].stem:
                yield from _images(files, container)
                files = []
            files.append(file)
    except DAMAGE as error:
        yield from _images(files, container)
        raise ItemError("corrupt", "The shard is truncated or damaged, so members may be missing.") from error
    yield from _images(files, container)


def unpacked(stream: IO[bytes], container: str) -> IO[bytes]:
    return cast(IO[bytes], gzip.GzipFile(fileobj=stream)) if container == "gzip" else stream


def _files(tar: Any) -> Iterator[_File]:
    while header := tar.next():
        if header.size < 0 or tar.offset <= header.offset:  # tarfile would read this header for ever.
            raise EOFError
        tar.members.clear()  # It would keep every header.
        folder, name = posixpath.split(header.name)
        if not header.isdir() and not name.startswith("._"):  # macOS adds those for a file's attributes.
            stem, *suffixes = name.split(".")
            suffixes = [suffix.lower() for suffix in suffixes]
            yield _File(header, f"{folder}/{stem}", suffixes, _cells(tar, header, suffixes))
    # tarfile takes a damaged header for the end of the archive.
    tar.fileobj.seek(tar.offset)
    if tar.fileobj.read(tarfile.BLOCKSIZE) != bytes(tarfile.BLOCKSIZE):
        raise EOFError


def _cells(tar: tarfile.TarFile, header: tarfile.TarInfo, suffixes: list[str]) -> dict[str, Any]:
    kind = suffixes[-1] if suffixes and header.isreg() and header.size <= LARGEST_NOTE else None
    if kind not in ("json", *LABEL_SUFFIXES):
        return {}
    text = cast(IO[bytes], tar.extractfile(header)).read().decode("utf-8-sig", "replace")
    if kind != "json":
        return {"cls": text.strip()}
    with suppress(ValueError, RecursionError):
        if isinstance(cells := json.loads(text), dict):
            return cells
    return {}


def _images(sample: Iterable[_File], container: str) -> Iterator[Member]:
    """Any file may be an image, unless its name says that it is something else."""
    cells = dict(itertools.chain.from_iterable(file.cells.items() for file in sample))
    for header, _, suffixes, _ in sample:
        if suffixes and (suffixes[-1] in NOT_IMAGES or suffixes[0] in MASKS):
            continue
        place = {"container": container, "offset": header.offset_data, "length": min(header.size, 2**62)}
        if not header.isreg() or header.issparse():
            place |= {"error_code": "not_an_image", "error": "The member is a link or another special file."}
        yield Member(header.name.removeprefix("./"), place, cells)
