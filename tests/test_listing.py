"""Large prefixes, and keys of every shape."""

import gzip
import io
import json
import threading
from urllib.parse import quote_plus, unquote

import boto3
import pyarrow as pa
import pyarrow.orc
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import small, write_files
from runs import outcomes, rows_of

from forgery_ray import UsageError, storage
from forgery_ray.sources.inputs import open_source
from forgery_ray.storage import s3_listing

NAMES = ["_DSC0001.JPG", "a b#c?d%20e+f;g.jpg", "no-extension", "é.png", "e\u0301.png", "写真/ x ", "a.tar"]


def pages_of(keys, size, asked=lambda: None):
    def list_page(Prefix, StartAfter="", ContinuationToken=""):
        asked()
        rest = sorted(
            key for key in keys if key.startswith(Prefix) and key > (ContinuationToken or StartAfter)
        )
        more = {"IsTruncated": True, "NextContinuationToken": rest[size - 1]} if len(rest) > size else {}
        return {"Contents": [{"Key": key} for key in rest[:size]], **more}

    return list_page


@given(
    keys=st.sets(st.text("ab/. é\U0010ffff", min_size=1, max_size=6), max_size=150), size=st.integers(1, 5)
)
def test_every_key_is_listed_once_in_a_repeatable_order(keys, size):
    first, second = ([o["Key"] for o in s3_listing.objects(pages_of(keys, size), "")] for _ in range(2))
    assert (sorted(first), second) == (sorted(keys), first)


def test_a_flat_prefix_is_listed_on_many_threads_and_as_it_is_read():
    threads, keys = [], [f"in/{number:04x}.jpg" for number in range(4096)]
    asked = pages_of(keys, 10, lambda: threading.Event().wait(0.01) or threads.append(threading.get_ident()))
    found = s3_listing.objects(asked, "in/")
    next(found)
    assert len(threads) == 1
    assert sum(1 for _ in found) == 4095
    assert len(set(threads)) > 8
    assert len(threads) < 2 * 410


def test_a_real_store_agrees_on_how_a_prefix_divides(bucket):
    keys = [f"in/{a}{b}{c}" for a in ("", ".", "x/", "x-", "x/.. ", "é ") for b in "01" for c in "abc"]
    write_files(bucket, dict.fromkeys(keys, b""))
    client = boto3.Session().client("s3")
    found = s3_listing.objects(lambda **at: client.list_objects_v2(Bucket=bucket[5:], MaxKeys=2, **at), "in/")
    assert sorted(each["Key"] for each in found) == sorted(keys)


def test_no_name_is_altered_or_skipped(screen, root):
    screen(write_files(f"{root}/in", dict.fromkeys(NAMES, small(0))), f"{root}/out")
    assert {row["uri"]: row["status"] for row in rows_of(f"{root}/out")} == {
        f"{root}/in/{n}": "ok" for n in NAMES
    }


def test_a_name_that_is_not_utf8_is_scored(screen, tmp_path):
    screen(write_files(tmp_path, {"caf\udce9.jpg": small(0), "\udce9.txt": b""}), tmp_path / "out")
    found = {row["uri"]: row["error_code"] for row in rows_of(tmp_path / "out")}
    assert found == {f"{tmp_path}/caf\\xe9.jpg": None, f"{tmp_path}/\\xe9.txt": "not_an_image"}


def test_a_double_slash_reaches_the_store(proxy, bucket):
    """MinIO cannot hold such a key, so the proxy is the witness."""
    write_files(bucket, {"m.csv": b"uri\na//b/../c.jpg"})
    (item,) = open_source(f"{bucket}/m.csv", "/nowhere").items()
    with pytest.raises(storage.StorageError):
        storage.fetch(item["uri"])
    assert unquote(proxy.requests[-1][1]) == f"{bucket[4:]}/a//b/../c.jpg"


def inventory_file(kind, records):
    buffer = io.BytesIO()
    if kind == "CSV":
        cells = (
            [quote_plus(str(v).lower() if isinstance(v, bool) else str(v)) for v in r.values()]
            for r in records
        )
        return gzip.compress("".join('"' + '","'.join(row) + '"\n' for row in cells).encode())
    {"ORC": pyarrow.orc, "Parquet": pq}[kind].write_table(pa.Table.from_pylist(records), buffer)
    return buffer.getvalue()


@pytest.mark.parametrize("kind", ["CSV", "ORC", "Parquet"])
def test_an_s3_inventory(screen, bucket, kind, proxy):
    write_files(bucket, dict.fromkeys(NAMES, small(0)))
    (e_tag,) = {entry.version for entry in storage.entries(bucket)}
    usual = {
        "bucket": bucket[5:],
        "key": "",
        "is_latest": True,
        "is_delete_marker": False,
        "size": 1,
        "e_tag": e_tag,
    }
    records = [usual | {"key": key} for key in [*NAMES, "stale.jpg", "out/run.json"]]
    records += [usual | {"key": NAMES[0], "is_latest": False}, usual | {"key": "x", "is_delete_marker": True}]
    records += [usual | {"key": "folder/", "size": 0}]
    report = {
        "destinationBucket": f"arn:aws:s3:::{bucket[5:]}",
        "fileFormat": kind,
        "fileSchema": "Bucket, Key, IsLatest, IsDeleteMarker, Size, ETag",
        "files": [{"key": "report/data/0"}, {"key": "report/data/1"}],
    }
    files = {"data/0": inventory_file(kind, records[:3]), "data/1": inventory_file(kind, records[3:])}
    write_files(f"{bucket}/report", files | {"day/manifest.json": json.dumps(report).encode()})
    screen(f"{bucket}/report/day/manifest.json", f"{bucket}/out")
    found = {row["uri"].removeprefix(f"{bucket}/"): row["error_code"] for row in rows_of(f"{bucket}/out")}
    assert found == dict.fromkeys(NAMES) | {"stale.jpg": "not_found"}
    run = screen(f"{bucket}/report/day/manifest.json", f"{bucket}/out")
    assert (outcomes(run), len(proxy.times_of("GET", NAMES[0]))) == (
        {"unchanged": len(NAMES), "replaced": 1},
        1,
    )

    write_files(f"{bucket}/report", {"data/0": files["data/0"][:-9]})
    with pytest.raises(UsageError, match="not the inventory file"):
        screen(f"{bucket}/report/day/manifest.json", f"{bucket}/out")
