import csv
import io
import json
import os

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from forgery_ray import UsageError, storage
from forgery_ray.errors import ItemError
from forgery_ray.sources.inputs import open_source

AWKWARD_NAMES = ["_DSC0001.JPG", ".hidden", "a b#c?d%20e+f;g.jpg", "no-extension", "é.png", "e\u0301.png"]
CLEAN = "uri,label,upload_id\na.jpg,authentic,007\nb.jpg,copy_move,008\n"


def items(location, output="/nowhere"):
    return [row for table in open_source(str(location), str(output)).tables(2) for row in table.to_pylist()]


def manifest_items(folder, text, name="manifest.csv"):
    (folder / name).write_bytes(text.encode() if isinstance(text, str) else text)
    return items(folder / name)


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        "\ufeff" + CLEAN.replace("\n", "\r\n"),
        CLEAN.replace("\n", "\r"),
        CLEAN.replace(",", ";"),
        CLEAN.replace(",", "\t"),
        CLEAN.replace(",", ", "),
        "Uploads, January\n\n" + CLEAN.replace("\na", "\n,,\n\na"),
        " URI ,Label,Upload ID,\n./a.jpg, Authentic ,007,\nb.jpg,Copy-Move,008\n",
    ],
)
def test_a_manifest_as_people_save_it(tmp_path, text):
    assert manifest_items(tmp_path, text) == [
        {"uri": f"{tmp_path}/a.jpg", "label": "authentic", "shard": "manifest.csv", "upload_id": "007"},
        {"uri": f"{tmp_path}/b.jpg", "label": "copy_move", "shard": "manifest.csv", "upload_id": "008"},
    ]


@pytest.mark.parametrize(
    ("name", "text", "cause"),
    [
        ("m.csv", CLEAN + "c.jpg,fake,009\n", "row 4: the label 'fake'"),
        ("m.csv", "path,label\na.jpg,authentic\n", "no `uri` column"),
        ("m.csv", "uri,label\n", "lists no images"),
        ("m.csv", "uri,label\n,authentic\n", "row 2: `uri`"),
        ("m.csv", "uri,Label,label\n", "more than one column named `label`"),
        ("m.csv", "uri\na,b.jpg\n", "more cells than columns"),
        ("m.csv", 'uri\n"a.jpg\nb.jpg\n', "unexpected end of data"),
        ("m.csv", CLEAN.encode("utf-16"), "not UTF-8"),
        ("m.jsonl", '{"uri": "a"}\n[1]\n', "row 2: each line"),
        ("m.jsonl", '{"uri": "a", "caption": "cut \\ud83d"}', "cannot be carried"),
        ("m.xlsx", "text", "must end in"),
        ("m.parquet", "text", "not a readable Parquet"),
    ],
)
def test_a_wrong_manifest_names_its_fault(tmp_path, name, text, cause):
    with pytest.raises(UsageError, match=cause):
        manifest_items(tmp_path, text, name)


@given(
    notes=st.lists(st.text(st.characters(codec="utf-8", exclude_characters="\0"), min_size=1), min_size=1),
    separator=st.sampled_from(",;\t|"),
)
def test_any_text_in_a_csv_cell_arrives_unchanged(tmp_path_factory, notes, separator):
    text = io.StringIO()
    csv.writer(text, delimiter=separator).writerows([["uri", "note"], *(["a.jpg", note] for note in notes)])
    assert [row["note"] for row in manifest_items(tmp_path_factory.mktemp("csv"), text.getvalue())] == notes


def test_json_lines_keep_types_where_a_column_has_one(tmp_path):
    lines = [{"uri": "a", "n": 1, "mixed": 1}, {"URI": "/b", "n": 2, "mixed": "007", "late": "2027-01-01"}]
    rows = manifest_items(tmp_path, "\n\n".join(map(json.dumps, lines)), "m.jsonl")
    assert [(row["uri"], row["n"], row["mixed"], row["late"]) for row in rows] == [
        (f"{tmp_path}/a", 1, "1", None),
        ("/b", 2, "007", "2027-01-01"),
    ]


def test_parquet_columns_become_types_that_spark_reads(tmp_path):
    columns = {
        "uri": ["a"],
        "at": pa.array([1001], pa.timestamp("ns")),
        "id": pa.array([2**64 - 1], pa.uint64()),
    }
    pq.write_table(pa.table(columns), tmp_path / "m.parquet")
    table = next(open_source(str(tmp_path / "m.parquet"), "/nowhere").tables(1))
    assert table["at"].type == pa.timestamp("us")
    assert table["id"].to_pylist() == [2**64 - 1]


def test_a_folder_lists_every_name_but_not_the_output(tmp_path):
    for name in [*AWKWARD_NAMES, "out/run.json", "outside/a.jpg"]:
        storage.write_bytes(f"{tmp_path}/{name}", b"x")
    (tmp_path / "outside" / "loop").symlink_to(tmp_path)
    listed = {row["uri"] for row in items(tmp_path, tmp_path / "out")}
    assert listed == {f"{tmp_path}/{name}" for name in [*AWKWARD_NAMES, "outside/a.jpg"]}


def test_a_name_that_is_not_utf8_does_not_stop_the_listing(tmp_path):
    (tmp_path / os.fsdecode(b"caf\xe9.jpg")).touch()
    assert [row["uri"] for row in items(tmp_path)] == [f"{tmp_path}/caf\\xe9.jpg"]


def test_class_folders_give_labels_and_shards(tmp_path):
    for name in ["Authentic/a", "one/copy-move/deep/b", "other/c"]:
        storage.write_bytes(f"{tmp_path}/{name}", b"x")
    found = [(row["label"], row["shard"]) for row in items(tmp_path)]
    assert found == [("authentic", "."), ("copy_move", "one"), (None, None)]


def test_a_prefix_lists_and_reads_every_key(bucket):
    for name in [*(f"in/{name}" for name in AWKWARD_NAMES), "inside/other"]:
        storage.write_bytes(f"{bucket}/{name}", name.encode())
    contents = {storage.read_bytes(row["uri"]).decode() for row in items(f"{bucket}/in")}
    assert contents == {f"in/{name}" for name in AWKWARD_NAMES}


def test_store_faults_have_codes_and_hide_credentials(bucket, monkeypatch):
    storage.write_bytes(f"{bucket}/a", b"12345")

    def fault(uri, **options):
        with pytest.raises(ItemError) as raised:
            storage.read_bytes(uri, **options)
        assert os.environ["AWS_SECRET_ACCESS_KEY"] not in str(raised.value)
        return raised.value.code

    assert fault(f"{bucket}/missing") == "not_found"
    assert fault(f"{bucket}/a", max_bytes=4) == "too_large"
    assert fault("http://127.0.0.1:9/a.jpg") == "not_found"
    monkeypatch.setenv("AWS_SECRET_ACCESS_KEY", "a-wrong-secret")
    assert fault(f"{bucket}/a") == "access_denied"


def test_a_subfolder_that_cannot_be_listed_becomes_an_item_with_its_cause(tmp_path, monkeypatch):
    for name in ("a/1", "b/2", "c/3"):
        storage.write_bytes(f"{tmp_path}/{name}", b"x")
    scandir = os.scandir

    def refusing(path):  # File modes do not stop root.
        if path == f"{tmp_path}/b":
            raise PermissionError
        return scandir(path)

    monkeypatch.setattr(os, "scandir", refusing)
    assert [row["uri"] for row in items(tmp_path)] == [f"{tmp_path}/{name}" for name in ("a/1", "b", "c/3")]
    with pytest.raises(storage.StorageError, match="denied"):
        storage.read_bytes(f"{tmp_path}/b")
