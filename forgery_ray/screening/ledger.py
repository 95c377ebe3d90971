"""Which of today's inputs already have a row. Kept in DuckDB, which spills to disk past its memory limit."""

import functools
from collections.abc import Iterator, Sequence

import duckdb
import numpy as np
import pyarrow as pa

from forgery_ray.runs.rows import EARLIER
from forgery_ray.sources.source import PLACE

DATABASE = {"memory_limit": "200MB", "threads": 2, "preserve_insertion_order": False}
TABLE_ROWS = 4096
ABOUT_ROWS = ("file_version", "sha256", "model_version", "error_code")


class Ledger:
    """First `remember` every row, then `admit` every item, then take the `pairs`.

    An item is known by its `identity` columns. Where several share them, those that agree in more pair first.
    """

    def __init__(
        self,
        columns: pa.Schema,
        identity: Sequence[str],
        model_version: str,
        database: duckdb.DuckDBPyConnection,
    ) -> None:
        self._columns, self._model_version = columns, model_version
        self._items = columns.append(PLACE)
        self._names = [f"c{number}" for number in range(len(columns))]  # Users' names never enter SQL.
        self._identity = [self._names[columns.names.index(name)] for name in identity]
        self._hashes: list[np.ndarray] = []
        self._sql = database
        self._sql.from_arrow(self._items.empty_table().rename_columns([*self._names, "place"])).create(
            "listed"
        )
        self.unchanged = self.gone = 0

    def remember(self, part: int, rows: pa.Table) -> None:
        named = rows.select([*self._columns.names, *ABOUT_ROWS]).rename_columns([*self._names, *ABOUT_ROWS])
        numbered = named.append_column("position", pa.array(np.arange(len(rows))))
        relation = self._sql.from_arrow(numbered).project(f"*, {part} AS part")
        (relation.insert_into if self._hashes else relation.create)("earlier")
        self._hashes.append(self._hashed(named))

    def admit(self, items: pa.Table) -> pa.Table:
        """The items that are certainly new. The others wait, because a better match may yet be listed."""
        named = items.rename_columns([*self._names, "place"])
        known, hashes = self._known, self._hashed(named)
        may_be_known = known.searchsorted(hashes, "right") > known.searchsorted(hashes)
        if may_be_known.any():
            self._sql.from_arrow(named.filter(may_be_known)).insert_into("listed")
        return items.filter(~may_be_known)

    def pairs(self) -> Iterator[pa.Table]:
        """The waiting items that need work, each with its row if it has one, in the order of the rows."""
        self._pair()
        self._sql.execute(
            """
            CREATE TABLE work AS
            SELECT * FROM (
                SELECT listed.*, part, position, error_code, file_version, sha256,
                    model_version = $1 AS same_model, coalesce(same_columns, false) AS same_columns
                FROM listed
                LEFT JOIN pairs ON item = listed.rowid
                LEFT JOIN earlier ON earlier_row = earlier.rowid
            )
            WHERE (place.version = file_version AND same_model AND same_columns) IS NOT true
            """,
            [self._model_version],
        )
        self.unchanged = self._count("listed") - self._count("work")
        self.gone = self._count("earlier") - self._count("pairs")
        about = ", ".join(field.name for field in EARLIER.type)
        result = self._sql.sql(
            f"""
            SELECT {", ".join(self._names)}, place, CASE WHEN part IS NOT NULL THEN struct_pack({about}) END
            FROM work ORDER BY part NULLS FIRST, position
            """
        )
        schema = self._items.append(EARLIER)
        for batch in result.to_arrow_reader(TABLE_ROWS):
            yield pa.table(batch).rename_columns(schema.names).cast(schema)

    def mended_shards(self) -> dict[int, list[int]]:
        """The positions, by part, of the rows for shards' faults that today's listing did not meet."""
        uri, shard = (self._names[self._columns.names.index(name)] for name in ("uri", "shard"))
        return dict(
            self._sql.sql(
                f"""
                SELECT part, list(position) FROM earlier ANTI JOIN pairs ON earlier_row = earlier.rowid
                WHERE error_code IS NOT NULL AND ends_with({uri}, '/' || {shard}) GROUP BY part
                """
            ).fetchall()
        )

    def _pair(self) -> None:
        self._sql.execute("CREATE TABLE pairs (item BIGINT, earlier_row BIGINT, same_columns BOOLEAN)")
        if self._pair_on(self._names):
            return
        others = [name for name in self._names if name not in self._identity]
        for extra in [*([name] for name in sorted(others, key=self._telling, reverse=True)), []]:
            if self._pair_on([*self._identity, *extra]):
                return

    def _telling(self, name: str) -> tuple[int, bool]:
        """How much a column says about which row an item is: the more values, the more."""
        values = self._value(
            f"SELECT approx_count_distinct({name}) FROM (FROM listed UNION ALL BY NAME FROM earlier)"
        )
        return values, f"_{self._columns.names[self._names.index(name)]}".endswith("_id")

    def _pair_on(self, names: Sequence[str]) -> bool:
        """Pair the first free item with the first free row that has its values, and so on. True when done."""

        def free(table: str, key: str) -> str:
            return f"""(
                SELECT n, digest, row_number() OVER (PARTITION BY digest ORDER BY n) AS turn
                FROM (
                    SELECT {table}.rowid AS n, md5_number(row({", ".join(names)})::VARCHAR) AS digest
                    FROM {table} ANTI JOIN pairs ON {key} = {table}.rowid
                )
            )"""

        self._sql.execute(
            f"""
            INSERT INTO pairs SELECT ours.n, theirs.n, {len(names) == len(self._names)}
            FROM {free("listed", "item")} ours
            JOIN {free("earlier", "earlier_row")} theirs USING (digest, turn)
            """
        )
        return self._count("pairs") == min(self._count("listed"), self._count("earlier"))

    @functools.cached_property
    def _known(self) -> np.ndarray:
        known, self._hashes = np.concatenate(self._hashes), []
        known.sort()
        return known

    def _hashed(self, named: pa.Table) -> np.ndarray:
        # Python's hash is enough here: a collision only makes a new item wait.
        keys = zip(*(named[name].cast(pa.string()).to_pylist() for name in self._identity), strict=True)
        return np.fromiter(map(hash, keys), np.int64)

    def _count(self, table: str) -> int:
        return self._value(f"SELECT count(*) FROM {table}")

    def _value(self, query: str) -> int:
        return int(self._sql.sql(query).fetchall()[0][0])
