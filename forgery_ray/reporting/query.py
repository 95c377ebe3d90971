"""The `query` job: the user's SQL over a run."""

import logging
import re
import shutil
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO

import duckdb
import pyarrow as pa

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.runs.database import verdicts_of
from forgery_ray.runs.output import RunOutput
from forgery_ray.settings import QuerySettings

log = logging.getLogger(__name__)

# Also after a `;` or a tab, at which some spreadsheets split a line.
FORMULA_START = r"(^|[;\t\r\n])([\s\x22]*[=+@-])"


def query_table(settings: QuerySettings) -> pa.Table:
    with _answer(settings) as answer:
        return pa.table({}) if answer is None else answer.to_arrow_table()


def query_text(settings: QuerySettings, most_rows: int) -> tuple[list[str], list[tuple[str | None, ...]]]:
    with _answer(settings) as answer:
        if answer is None:
            return [], []
        as_text = ", ".join(f"#{number}::VARCHAR" for number, _ in enumerate(answer.columns, 1))
        return answer.columns, answer.limit(most_rows).project(as_text).fetchall()


def write_csv(settings: QuerySettings, target: IO[bytes], raw: bool) -> None:
    """Through a file, so that a query which fails halfway prints nothing."""
    with tempfile.TemporaryDirectory(prefix="forgery-ray-") as folder:
        result = Path(folder, "result.csv")
        with _answer(settings) as answer:
            if answer is None:
                return
            (answer if raw else _without_formulas(answer)).write_csv(str(result))
        with result.open("rb") as content:
            shutil.copyfileobj(content, target)


@contextmanager
def _answer(settings: QuerySettings) -> Iterator[duckdb.DuckDBPyRelation | None]:
    """None for a statement that has no result."""
    output = RunOutput(settings.run)
    try:
        with storage.as_usage_error():
            if not output.read_existing_summary().complete:
                log.warning("The run is not complete, so rows may be missing.")
            with verdicts_of(output, python_enable_replacements=False) as database:
                yield database.sql(settings.sql)
    except duckdb.Error as error:
        raise UsageError(str(error)) from error


def _without_formulas(answer: duckdb.DuckDBPyRelation) -> duckdb.DuckDBPyRelation:
    columns = []
    for number, (name, kind) in enumerate(zip(answer.columns, answer.types, strict=True), 1):
        column = duckdb.SQLExpression(f"#{number}")
        if kind.id in ("varchar", "blob", "enum"):
            column = duckdb.SQLExpression(
                rf"regexp_replace(#{number}::VARCHAR, '{FORMULA_START}', '\1''\2', 'g')"
            )
        columns.append(column.alias(re.sub(FORMULA_START, r"\1'\2", name)))
    return answer.project(*columns)
