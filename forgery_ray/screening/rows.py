"""The schema of a verdict row. The docs' column table is tested against it."""

import pyarrow as pa

from forgery_ray.labels import DETECTORS

FORMAT_VERSION = 1

SCHEMA = pa.schema(
    [
        ("uri", pa.string()),
        ("status", pa.string()),
        ("error_code", pa.string()),
        ("error", pa.string()),
        ("verdict", pa.string()),
        ("forgery_score", pa.float64()),
        *((f"{detector}_score", pa.float64()) for detector in DETECTORS),
        ("label", pa.string()),
        ("shard", pa.string()),
        ("width", pa.int32()),
        ("height", pa.int32()),
        ("format", pa.string()),
        ("sha256", pa.string()),
        ("provenance", pa.string()),
        ("declared_ai", pa.bool_()),
        ("pdq", pa.string()),
        ("model_version", pa.string()),
        ("screened_at", pa.timestamp("us", "UTC")),
    ],
    metadata={"forgery_ray.format_version": str(FORMAT_VERSION)},
)


def with_own_columns(rows: pa.Table, own: pa.Table) -> pa.Table:
    """Append the input's other columns. One that is named like ours gets the prefix `input_`."""
    for field, column in zip(own.schema, own.columns, strict=True):
        name = field.name
        while name in rows.column_names or (name != field.name and name in own.column_names):
            name = f"input_{name}"
        rows = rows.append_column(name, column)
    return rows
