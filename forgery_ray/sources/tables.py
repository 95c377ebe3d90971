"""CSV, JSON Lines and Parquet files, read as numbered records with plain column names."""

import csv
import functools
import io
import itertools
import json
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from typing import IO, Any

import pyarrow as pa
import pyarrow.parquet as pq

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.labels import plain_name
from forgery_ray.sources.parquet_shards import open_parquet

Records = Iterator[tuple[int, dict[str, Any]]]
Table = tuple[pa.Schema, Callable[[], Records]]

SEPARATORS = ",;\t|"
MAX_LINES_ABOVE_HEADER = 50
PLAINER_TYPES = {
    pa.uint64(): pa.decimal128(20),
    pa.float16(): pa.float32(),
    **dict.fromkeys((pa.null(), pa.large_string(), pa.string_view()), pa.string()),
}


def read_csv(uri: str) -> Table:
    """Every cell stays text, so an id such as 007 is kept."""
    with _text(uri) as lines:
        lines_above, header, dialect = _find_header(uri, lines)
    names = _plain_names(uri, tuple(header))

    def records() -> Records:
        with _text(uri) as lines:
            rows = csv.reader(itertools.islice(lines, lines_above + 1, None), strict=True, **dialect)
            try:
                for cells in rows:
                    line = lines_above + 1 + rows.line_num
                    if any(cell.strip() for cell in cells[len(names) :]):
                        raise UsageError(
                            f"{uri}, row {line}: there are more cells than columns; "
                            f"put quotes around values that hold {dialect['delimiter']!r}."
                        )
                    yield line, {name: cell or None for name, cell in zip(names, cells, strict=False) if name}
            except csv.Error as error:
                raise UsageError(f"{uri}, row {lines_above + 1 + rows.line_num}: {error}.") from error

    return pa.schema([(name, pa.string()) for name in names if name]), records


def read_json_lines(uri: str) -> Table:
    """A column keeps its type when all its values share one, and is otherwise text."""
    shapes = dict.fromkeys((names, tuple(map(_kind, values))) for _, names, values in _json_objects(uri))
    kinds: dict[str, set[type]] = defaultdict(set)
    for names, types in shapes:
        for name, kind in zip(names, types, strict=True):
            kinds[name] |= {kind} - {type(None)}
    schema = pa.schema([(name, _arrow_type(types)) for name, types in kinds.items() if name])
    text_columns = {field.name for field in schema if field.type == pa.string()}

    def records() -> Records:
        for line, names, values in _json_objects(uri):
            record = dict(zip(names, values, strict=True))
            for name in text_columns:
                if not isinstance(value := record.get(name), str | None):
                    record[name] = json.dumps(value)
            yield line, record

    return schema, records


def read_parquet(uri: str) -> Table:
    with _parquet(uri) as file:
        names = _plain_names(uri, tuple(file.schema_arrow.names))
        schema = pa.schema(zip(names, map(_portable_type, file.schema_arrow.types), strict=True))

    def records() -> Records:
        with _parquet(uri) as file:
            batches = (
                batch.rename_columns(names).cast(schema, safe=False) for batch in file.iter_batches(4096)
            )
            yield from enumerate((record for batch in batches for record in batch.to_pylist()), 1)

    return pa.schema(field for field in schema if field.name), records


READERS: dict[str, Callable[[str], Table]] = {
    ".csv": read_csv,
    ".tsv": read_csv,
    ".jsonl": read_json_lines,
    ".ndjson": read_json_lines,
    ".parquet": read_parquet,
}


@contextmanager
def _text(uri: str) -> Iterator[IO[str]]:
    try:
        with storage.open_stream(uri) as (stream, _):
            yield io.TextIOWrapper(stream, encoding="utf-8-sig", newline="")
    except UnicodeDecodeError as error:
        raise UsageError(f"{uri} is not UTF-8 text; save it again as UTF-8.") from error


@contextmanager
def _parquet(uri: str) -> Iterator[pq.ParquetFile]:
    try:
        with storage.open_stream(uri) as (stream, _):
            yield open_parquet(stream)
    except (pa.ArrowException, OSError) as error:
        raise UsageError(f"{uri} is not a readable Parquet file.") from error


def _find_header(uri: str, lines: IO[str]) -> tuple[int, list[str], dict[str, Any]]:
    for number, line in enumerate(itertools.islice(lines, MAX_LINES_ABOVE_HEADER)):
        for separator in SEPARATORS:
            dialect: dict[str, Any] = {"delimiter": separator, "skipinitialspace": f"{separator} " in line}
            header = next(csv.reader([line[: csv.field_size_limit()]], **dialect), [])
            if "uri" in map(plain_name, header):
                return number, header, dialect
    raise UsageError(f"{uri} has no `uri` column.")


def _json_objects(uri: str) -> Iterator[tuple[int, tuple[str, ...], Iterable[Any]]]:
    parse = json.JSONDecoder(parse_constant=lambda _: None).decode
    with _text(uri) as lines:
        for number, line in enumerate(lines, 1):
            if line.isspace():
                continue
            try:
                record = parse(line)
            except (ValueError, RecursionError):
                record = None
            if not isinstance(record, dict):
                raise UsageError(f"{uri}, row {number}: each line must be one JSON object.")
            yield number, _plain_names(uri, tuple(record)), record.values()


@functools.lru_cache(maxsize=256)
def _plain_names(uri: str, header: tuple[str, ...]) -> tuple[str, ...]:
    names = tuple(map(plain_name, header))
    if repeated := [name for name in names if name and names.count(name) > 1]:
        raise UsageError(f"{uri} has more than one column named `{repeated[0]}`.")
    return names


def _kind(value: Any) -> type:
    kind = type(value)
    return str if kind is int and abs(value) >= 2**63 else kind


def _arrow_type(kinds: set[type]) -> pa.DataType:
    if kinds == {bool}:
        return pa.bool_()
    if kinds == {int}:
        return pa.int64()
    return pa.float64() if kinds in ({float}, {int, float}) else pa.string()


def _portable_type(kind: pa.DataType) -> pa.DataType:
    """One that Spark, Athena and DuckDB all read."""
    if pa.types.is_dictionary(kind):
        return _portable_type(kind.value_type)
    if pa.types.is_list(kind) or pa.types.is_large_list(kind) or pa.types.is_fixed_size_list(kind):
        return pa.list_(_portable_type(kind.value_type))
    if pa.types.is_struct(kind):
        return pa.struct((field.name, _portable_type(field.type)) for field in kind)
    if pa.types.is_timestamp(kind):
        return pa.timestamp("us", kind.tz)
    if pa.types.is_duration(kind):
        return pa.int64()
    if pa.types.is_time(kind) or pa.types.is_decimal256(kind):
        return pa.string()
    return PLAINER_TYPES.get(kind, kind)
