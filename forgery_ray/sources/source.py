"""One stream of items, whatever the input is."""

import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, TypeVar

import pyarrow as pa

Item = dict[str, Any]
T = TypeVar("T")

ITEM_SCHEMA = pa.schema([(name, pa.string()) for name in ("uri", "label", "shard")])


@dataclass(frozen=True)
class Source:
    """Holds no items itself, so it is cheap to send to the worker that reads them."""

    schema: pa.Schema  # ITEM_SCHEMA, then the input's own columns.
    items: Callable[[], Iterator[Item]]

    def tables(self, rows: int) -> Iterator[pa.Table]:
        return (pa.Table.from_pylist(chunk, self.schema) for chunk in batched(self.items(), rows))


def batched(values: Iterable[T], size: int) -> Iterator[list[T]]:
    remaining = iter(values)
    while batch := list(itertools.islice(remaining, size)):
        yield batch
