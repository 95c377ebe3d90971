"""The schema of a verdict row. The docs' column table is tested against it."""

from collections.abc import Iterable

import pyarrow as pa

from forgery_ray.errors import UsageError
from forgery_ray.labels import DETECTORS
from forgery_ray.sources.source import ITEM_SCHEMA

FORMAT_VERSION = 1

# For one detector: how many pixels have each level of its map, inside the mask and outside it.
PIXEL_COUNTS = pa.struct(
    [("detector", pa.string()), *((name, pa.list_(pa.int32())) for name in ("inside", "outside"))]
)

EDGES = ("left", "top", "right", "bottom")

SCHEMA = pa.schema(
    [
        ("uri", pa.string()),
        ("status", pa.string()),
        ("error_code", pa.string()),
        ("error", pa.string()),
        ("verdict", pa.string()),
        ("forgery_score", pa.float64()),
        *((f"{detector}_score", pa.float64()) for detector in DETECTORS),
        ("reason", pa.string()),
        ("detector", pa.string()),
        ("regions", pa.list_(pa.struct((edge, pa.int32()) for edge in EDGES))),
        ("label", pa.string()),
        ("shard", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("format", pa.string()),
        ("sha256", pa.string()),
        ("file_version", pa.string()),
        ("provenance", pa.string()),
        ("declared_ai", pa.bool_()),
        ("pdq", pa.string()),
        ("fine_hash", pa.string()),
        ("pixel_counts", pa.list_(PIXEL_COUNTS)),
        ("model_version", pa.string()),
        ("screened_at", pa.timestamp("us", "UTC")),
    ],
    metadata={"forgery_ray.format_version": str(FORMAT_VERSION)},
)

# What a worker finds out. The other columns come from the input.
ANSWER = pa.schema(field for field in SCHEMA if field.name not in ITEM_SCHEMA.names)
UNCHANGED = "unchanged"  # An answer's status when the earlier row still holds.
# The row that an item already has.
EARLIER = pa.field(
    "Earlier",
    pa.struct(
        [
            *((name, pa.int64()) for name in ("part", "position")),
            *((name, pa.string()) for name in ("error_code", "file_version", "sha256")),
            *((name, pa.bool_()) for name in ("same_model", "same_columns")),
        ]
    ),
)


def output_names(columns: list[str]) -> list[str]:
    """An input's column that is named like one of ours gets the prefix `input_`."""
    names: list[str] = []
    for column in columns:
        name = column
        while name in ANSWER.names or name in names or (name != column and name in columns):
            name = f"input_{name}"
        names.append(name)
    return names


def merged_schema(schemas: Iterable[pa.Schema]) -> pa.Schema:
    """Ours, then every other column. One whose type differs between inputs becomes text."""
    types = dict(zip(SCHEMA.names, SCHEMA.types, strict=True))
    for field in (field for schema in schemas for field in schema):
        if (known := types.setdefault(field.name, field.type)) != field.type:
            if pa.types.is_nested(known) or pa.types.is_nested(field.type):
                raise UsageError(f"The column `{field.name}` is {known} in the output, and {field.type} now.")
            types[field.name] = pa.string()
    return pa.schema(types.items(), SCHEMA.metadata)


def conformed(table: pa.Table, schema: pa.Schema) -> pa.Table:
    """With exactly these columns. One that the table lacks is null."""
    names = set(table.column_names)
    columns = [
        table[f.name].cast(f.type) if f.name in names else pa.nulls(len(table), f.type) for f in schema
    ]
    return pa.table(columns, schema=schema)
