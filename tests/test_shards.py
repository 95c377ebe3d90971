"""WebDataset tar files and Hugging Face Parquet."""

import gzip
import hashlib
import io
import json
import tarfile
from contextlib import suppress
from unittest import mock

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from making import small, write_files
from runs import outcomes, rows_of

from forgery_ray import JobFailed, UsageError, storage
from forgery_ray.errors import ItemError
from forgery_ray.sources import contents
from forgery_ray.sources.inputs import open_source


def tar_of(files):
    buffer = io.BytesIO()
    with tarfile.open(fileobj=buffer, mode="w") as tar:
        for name, content in files.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            tar.addfile(header, io.BytesIO(content))
    return buffer.getvalue()


def parquet_of(images, labels, names=("authentic", "AI generated"), **options):
    features = {"label": {"names": names, "_type": "ClassLabel"}, "image": {"_type": "Image"}}
    table = pa.table({"image": images, "label": labels, "Upload ID": list(range(len(labels)))})
    buffer = io.BytesIO()
    pq.write_table(
        table.replace_schema_metadata({"huggingface": json.dumps({"info": {"features": features}})}),
        buffer,
        **options,
    )
    return buffer.getvalue()


def found_in(output, root, *columns):
    return {
        row["uri"].removeprefix(f"{root}/"): tuple(row[name] for name in columns) for row in rows_of(output)
    }


def sha(seed):
    return hashlib.sha256(small(seed)).hexdigest()


SAMPLES = {
    "./a.cls": b"Authentic\n",
    "./._a.jpg": b"attributes",
    "./a.jpg": small(0),
    "b #1.JPG": small(1),
    "b #1.mask.png": small(2),
    "b #1.json": b'{"label": "copy-move", "id": "007"}',
    "splice/c": small(3),
    "d.png": b"",
    "d.txt": b"a caption",
}


def test_a_folder_of_tar_shards(screen, root):
    write_files(
        f"{root}/in", {"0.tar": tar_of(SAMPLES), "1.tar.gz": gzip.compress(tar_of(SAMPLES)), "README": b"x"}
    )
    screen(f"{root}/in", f"{root}/out")
    members = {
        "a.jpg": ("authentic", None, None, sha(0)),
        "b #1.JPG": ("copy_move", "007", None, sha(1)),
        "splice/c": ("splice", None, None, sha(3)),
        "d.png": (None, None, "not_an_image", hashlib.sha256().hexdigest()),
    }
    found = found_in(f"{root}/out", f"{root}/in", "label", "id", "error_code", "sha256")
    assert found.pop("README")[2] == "not_an_image"
    assert found == {
        f"{shard}/{name}": row for shard in ("0.tar", "1.tar.gz") for name, row in members.items()
    }
    shards = json.loads(storage.read_bytes(f"{root}/out/metrics.json"))["shards"]
    assert {name: own["combined"]["positives"] for name, own in shards.items()} == {"0.tar": 2, "1.tar.gz": 2}

    changed = {"first.jpg": small(4)} | SAMPLES | {"splice/c": small(5), "./a.cls": b"tampered"}
    write_files(f"{root}/in", {"0.tar": tar_of(changed)})
    assert outcomes(screen(f"{root}/in", f"{root}/out")) == {
        "new": 1,
        "replaced": 1,
        "updated": 1,
        "unchanged": 7,
    }


def test_class_numbers_are_never_guessed(screen, tmp_path, caplog):
    write_files(tmp_path, {"s.tar": tar_of({"a.jpg": small(0), "a.cls": b"1"})})
    screen(tmp_path / "s.tar", tmp_path / "out")
    assert found_in(tmp_path / "out", tmp_path, "label", "class") == {"s.tar/a.jpg": (None, "1")}
    assert "--labels" in caplog.text
    assert outcomes(screen(tmp_path / "s.tar", tmp_path / "out", labels="0=authentic, 1=Splice")) == {
        "updated": 1
    }
    assert rows_of(tmp_path / "out")[0]["label"] == "splice"


def test_an_archive_among_uploads_is_one_upload(screen, tmp_path):
    screen(write_files(tmp_path, {"a.tar": tar_of(SAMPLES), "b.jpg": small(0)}), tmp_path / "out")
    assert found_in(tmp_path / "out", tmp_path, "error_code") == {
        "a.tar": ("not_an_image",),
        "b.jpg": (None,),
    }


@pytest.mark.parametrize(("cut", "second"), [(600, ("corrupt",)), (100, None), (0, None)])
def test_a_truncated_shard_gets_a_row_of_its_own(screen, tmp_path, cut, second):
    whole = tar_of({"a.jpg": small(0), "b.jpg": small(1)})
    write_files(tmp_path, {"s.tar": whole[: whole.index(b"b.jpg") + cut]})
    screen(tmp_path / "s.tar", tmp_path / "out")
    found = found_in(tmp_path / "out", tmp_path, "error_code")
    assert (found["s.tar"], found["s.tar/a.jpg"], found.get("s.tar/b.jpg")) == (("corrupt",), (None,), second)


def test_a_folder_stays_what_the_first_run_found_it_to_be(screen, tmp_path):
    screen(write_files(tmp_path / "in", {"a.tar": tar_of({"a.jpg": small(0)})}), tmp_path / "out")
    write_files(tmp_path / "in", {"b.png": small(1), "c.png": small(2)})
    assert outcomes(screen(tmp_path / "in", tmp_path / "out")) == {"new": 2, "unchanged": 1}


def test_an_unreadable_shard_fails_the_run_last_and_its_row_goes_when_it_is_read(screen, bucket, proxy):
    write_files(f"{bucket}/in", {f"{name}.tar": tar_of({"0.jpg": small(0)}) for name in "ab"})
    proxy.fail("GET", "a.tar", "denied")
    with pytest.raises(JobFailed, match="1 shards could not be read"):
        screen(f"{bucket}/in", f"{bucket}/out")
    assert found_in(f"{bucket}/out", f"{bucket}/in", "error_code") == {
        "a.tar": ("access_denied",),
        "b.tar/0.jpg": (None,),
    }
    proxy.rules.clear()
    assert outcomes(screen(f"{bucket}/in", f"{bucket}/out")) == {"new": 1, "unchanged": 1}
    assert list(found_in(f"{bucket}/out", f"{bucket}/in")) == ["a.tar/0.jpg", "b.tar/0.jpg"]


def test_shards_that_take_turns_are_each_read_once(tmp_path, monkeypatch):
    monkeypatch.setattr("forgery_ray.sources.shards.STEP_MEMBERS", 2)
    items = items_of(write_files(tmp_path, {f"{n}.tgz": SHARDS["s.tgz"] for n in range(3)}))
    shards = contents.StreamedShards(1)
    with mock.patch.object(storage, "open_stream", wraps=storage.open_stream) as opening:
        assert sorted(content_of(item, shards) for item in items) == sorted([*FILES.values()] * 3)
    assert opening.call_count == 3


@given(
    headers=st.lists(
        st.tuples(
            st.sampled_from(b"015LKxgS"),
            st.sampled_from([-1024, -512, -1, 0, 5, 2**40, 2**80]),
            st.sampled_from([1, 600]),
        ),
        max_size=4,
    )
)
def test_headers_with_any_kind_and_size_end_the_listing(tmp_path_factory, headers):
    content = tar_of({"a.jpg": b""})[:512]
    for kind, size, times in headers:
        header = tarfile.TarInfo("b.jpg")
        header.type, header.size = bytes([kind]), size
        content += header.tobuf(tarfile.GNU_FORMAT) * times
    items = items_of(write_files(tmp_path_factory.mktemp("tar"), {"s.tar": content + bytes(1024)}) / "s.tar")
    assert items[0]["uri"].endswith("s.tar/a.jpg")


def test_hugging_face_parquet(screen, root):
    images = [{"bytes": small(seed), "path": f"{seed}.jpg" if seed else None} for seed in range(20)]
    images += [{"bytes": None, "path": "../own.jpg"}, None]
    shard = parquet_of(images, [*([0, 1] * 10), 1, -1], row_group_size=6)
    write_files(root, {"in/train-0.parquet": shard, "own.jpg": small(20)})
    screen(f"{root}/in", f"{root}/out")
    expected = {
        f"in/train-0.parquet/{n}" + f"/{n}.jpg" * (n > 0): (
            ("authentic", "ai_generated")[n % 2],
            str(n),
            sha(n),
        )
        for n in range(20)
    }
    expected["own.jpg"] = ("ai_generated", "20", sha(20))
    expected["in/train-0.parquet/21"] = (None, "21", hashlib.sha256().hexdigest())
    assert found_in(f"{root}/out", root, "label", "upload_id", "sha256") == expected
    assert list(json.loads(storage.read_bytes(f"{root}/out/metrics.json"))["shards"]) == ["train-0.parquet"]
    assert outcomes(screen(f"{root}/in/train-0.parquet", f"{root}/out")) == {"unchanged": 22}


def content_of(item, cursor):
    place = item.get("Place") or {}
    if contents.is_streamed(place):
        return cursor.fetch(place, 10**6).content
    return contents.fetch(item["uri"], place, 10**6, None, 1).content


def items_of(path):
    return [item for table in open_source(str(path), "/nowhere").tables(9) for item in table.to_pylist()]


FILES = {f"{number}.jpg": bytes([number]) * 300 for number in range(9)}
SHARDS = {
    "s.tar": tar_of(FILES | {"8.json": b'{"label": "splice", "a": [1]}', "é" * 99: b""}).rstrip(b"\0")
    + bytes(1536),
    "s.tgz": gzip.compress(tar_of(FILES), mtime=0),
    "s.parquet": parquet_of([{"bytes": b, "path": n} for n, b in FILES.items()], [0] * 9, row_group_size=4),
}


@pytest.mark.parametrize("name", SHARDS)
@given(order=st.lists(st.integers(0, 8), min_size=1))
def test_members_are_read_in_any_order_and_never_from_a_changed_shard(tmp_path_factory, name, order):
    path = write_files(tmp_path_factory.mktemp("shard"), {name: SHARDS[name]}) / name
    items, cursor = items_of(path), contents.StreamedShards(1)
    assert [content_of(items[n], cursor) for n in order] == [FILES[f"{n}.jpg"] for n in order]
    path.write_bytes(SHARDS[name] + b"\0")
    with pytest.raises(storage.Conflict):
        content_of(items[0], contents.StreamedShards(1))


TEXTS = {
    "m.csv": b'Title\nuri;label;id\n"a.jpg";splice;007\nb.jpg;;"x""y"\n',
    "m.jsonl": b'{"uri": "a", "label": "splice", "n": 1.5e3}\n{"uri": "\\u00e9", "n": 2, "o": {"a": [1]}}',
}


@pytest.mark.parametrize("name", [*SHARDS, *TEXTS])
@settings(max_examples=200)
@given(data=st.data())
def test_any_damage_gives_items_or_a_clear_error(tmp_path_factory, name, data):
    content = bytearray((SHARDS | TEXTS)[name])
    for _ in range(data.draw(st.integers(1, 4))):
        at = data.draw(st.integers(0, len(content)))
        content[at : at + data.draw(st.sampled_from([0, 1, 2, 10**6]))] = data.draw(st.binary(max_size=2))
    path = write_files(tmp_path_factory.getbasetemp() / "damaged", {name: bytes(content)}) / name
    try:
        items = items_of(path)
    except UsageError as error:
        assert len(str(error).splitlines()) == 1
        return
    assert items
    cursor = contents.StreamedShards(1)
    for item in items:
        with suppress(ItemError):
            content_of(item, cursor)
