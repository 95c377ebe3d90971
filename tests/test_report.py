"""The report, in a real browser."""

import csv
import io
import json
import tarfile
from pathlib import Path

import numpy as np
import pyarrow as pa
import pytest
from browser import ARGUMENTS, system_chromium
from making import encoded, paper_recipe, photo, write_files
from playwright.sync_api import expect, sync_playwright
from runs import rows_of

import forgery_ray
from forgery_ray import storage
from forgery_ray.calibration.samples import sample_of
from forgery_ray.labels import QUEUE_COLUMN
from forgery_ray.runs.output import RunOutput, as_parquet
from forgery_ray.runs.rows import SCHEMA, conformed
from forgery_ray.settings import CalibrateSettings
from forgery_ray.sources.inputs import open_files
from forgery_ray.training.dataset import Dataset
from forgery_ray.training.examples import Labels, inspect

MARKUP = "<img src=x onerror=document.title=1>'\";,=1+1.jpg"
NOTE = '=HYPERLINK("x")</script><script>document.title=1</script>{{ 1 }}'


@pytest.fixture(scope="module")
def chromium():
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PLAYWRIGHT_BROWSERS_PATH", "0")
        with sync_playwright() as playwright:
            yield playwright.chromium.launch(executable_path=system_chromium(), args=ARGUMENTS)


@pytest.fixture
def opened(chromium):
    """Opens a run's report. The page must raise no error, and ask for nothing."""
    context, faults = chromium.new_context(viewport={"width": 1400, "height": 900}), []

    def open_report(run):
        page, address = context.new_page(), (run / "report.html").as_uri()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("console", lambda message: faults.append(message.text))
        page.on(
            "request",
            lambda r: r.url == address or r.url.startswith(("data:", "blob:")) or faults.append(r.url),
        )
        page.goto(address)
        return page

    yield open_report
    context.close()
    assert faults == []


@pytest.fixture
def run(screen, tmp_path):
    """Four pictures are raised, of which one is there three times. Three pass, and one is broken."""
    names = [MARKUP, *(f"{n}.jpg" for n in range(1, 7))]
    files = {name: encoded(photo(n, tint=90 if n < 4 else -90), "JPEG") for n, name in enumerate(names)}
    files |= {"again.jpg": files["1.jpg"], "and again.jpg": files["1.jpg"], "<b>broken": b"?"}
    labels = {"2.jpg": "copy_move", "5.jpg": "authentic"}
    text = io.StringIO()
    lines = ([name, labels.get(name), NOTE if name == MARKUP else "x"] for name in files)
    csv.writer(text).writerows([["uri", "label", '=<i>"{note}'], *lines])
    write_files(tmp_path / "in", files | {"m.csv": text.getvalue().encode()})
    screen(tmp_path / "in/m.csv", tmp_path / "<i>run")
    return tmp_path / "<i>run"


def names_in(page):
    return [text.rpartition("/")[2] for text in page.locator("#list .address").all_inner_texts()]


def exported(page, path):
    with page.expect_download() as download:
        page.click("#export")
    download.value.save_as(path)
    return list(csv.DictReader(io.StringIO(path.read_text("utf-8-sig"))))


def test_it_shows_the_figures_and_a_queue_to_filter_and_sort(run, opened):
    page = opened(run)
    assert page.locator("#counts dd").all_inner_texts() == ["10", "0", "6", "3", "0", "1"]
    expect(page.locator("#extent")).to_contain_text("6 of the 6")
    expect(page.locator("#errors")).to_contain_text("not_an_image")
    expect(page.locator("#errors")).to_contain_text("<b>broken")
    expect(page.locator("#metrics tr").last).to_contain_text("1.000")
    assert page.locator("#metrics img").evaluate("image => image.naturalWidth") > 0
    assert sum(map(int, page.locator("figure").first.locator("rect title").all_text_contents())) == 9
    assert page.locator("#desk img").count() == 0

    scores = {row["uri"].rpartition("/")[2]: row["forgery_score"] for row in rows_of(run)}
    raised = ["1.jpg", "2.jpg", "3.jpg", MARKUP]
    assert names_in(page) == sorted(raised, key=scores.get, reverse=True)
    page.select_option("#order", "uploads")
    assert names_in(page)[0] == "1.jpg"
    page.fill("#search", "hyperlink")
    assert names_in(page) == [MARKUP]
    expect(page.locator("#facts")).to_contain_text(NOTE)
    assert page.title() == "<i>run · forgery-ray"
    expect(page.locator("#export")).to_be_disabled()  # Typing in the search decided nothing.
    page.fill("#search", "")
    page.select_option("#verdict", "pass")
    assert sorted(names_in(page)) == ["4.jpg", "5.jpg", "6.jpg"]


def test_decisions_survive_a_reload_and_become_a_manifest(run, opened, screen, tmp_path):
    page = opened(run)
    page.select_option("#order", "uri")
    order = names_in(page)
    keys = {MARKUP: "s", "1.jpg": "c", "2.jpg": "a", "3.jpg": "g"}
    for name in order:
        page.keyboard.press(keys[name])
    page.locator(".entry", has_text="/3.jpg").click()
    page.keyboard.press("x")
    page.locator(".entry", has_text="/1.jpg").click()
    page.keyboard.type("au")  # A slip, taken back.
    page.reload()
    expect(page.locator("#progress")).to_have_text("3 of 4 decided")

    records = exported(page, tmp_path / "decisions.csv")
    assert not [cell for record in records for cell in (*record, *record.values()) if cell.startswith("=")]
    assert f"'{NOTE}" in {record["'=<i>\"{note}"] for record in records}
    items = {item["uri"].rpartition("/")[2]: item for item in open_files(str(tmp_path / "decisions.csv"), "")}
    assert {name: item["label"] for name, item in items.items()} == {
        MARKUP: "splice",
        "1.jpg": "copy_move",
        "again.jpg": "copy_move",
        "and again.jpg": "copy_move",
        "2.jpg": "authentic",
    }
    assert items["1.jpg"]["group"] == items["again.jpg"]["group"] != items["2.jpg"]["group"]
    assert {item[QUEUE_COLUMN] for item in items.values()} == {str(run)}

    # Training takes a decision only for the content that it was made on.
    labels = Labels.of("copy_move", paper_recipe("copy_move").samples)
    data, replaced = (
        Dataset.listed(str(tmp_path / "decisions.csv"), "", {}, labels),
        Path(items["1.jpg"]["uri"]),
    )
    original = replaced.read_bytes()
    replaced.write_bytes(original + b"0")
    data = data.inspected(lambda examples: inspect([example.uri for example in examples]))
    assert (len(data.examples), data.unreadable) == (3, {"changed_since_the_decision": 1})
    replaced.write_bytes(original)

    # However they are given, the decisions label the whole run. They never stand for it.
    screen(tmp_path / "decisions.csv", tmp_path / "queue")
    for given in (
        {"run": run, "decisions": tmp_path / "decisions.csv"},
        {"run": tmp_path / "decisions.csv"},
        {"run": tmp_path / "queue"},
    ):
        sample = sample_of(CalibrateSettings(bundle=tmp_path / "new", **given))
        assert sorted(sample.rows["label"].to_pylist()) == [*["authentic"] * 5, "copy_move", "splice"]

    write_files(tmp_path / "in", {"2.jpg": encoded(photo(20, tint=90), "JPEG")})
    screen(tmp_path / "in/m.csv", run)
    page.reload()
    assert len(exported(page, tmp_path / "later.csv")) == 4  # The changed file has lost its decision.
    sample = sample_of(CalibrateSettings(bundle=tmp_path / "new", run=tmp_path / "decisions.csv"))
    assert (~sample.is_assumed).sum() == 4  # Two decisions that still hold, and the input's two labels.
    page.on("dialog", lambda dialog: dialog.accept())
    page.click("#forget")
    page.reload()
    expect(page.locator("#export")).to_be_disabled()


def test_a_look_alike_is_shown_and_takes_a_decision_only_on_request(screen, opened, tmp_path):
    original, edited = photo(0, (1600, 1200), tint=90), photo(0, (1600, 1200), tint=90)
    edited.paste(original.crop((0, 0, 6, 6)), (800, 600))  # Too small for any hash.
    files = {f"{quality}.jpg": encoded(original, "JPEG", quality=quality) for quality in (80, 85, 90)}
    screen(write_files(tmp_path / "in", files | {"edited.jpg": encoded(edited, "JPEG")}), tmp_path / "out")
    forgery_ray.report(tmp_path / "out", thumbnails=True)
    page = opened(tmp_path / "out")
    assert (page.locator("#list .entry").count(), page.locator("#files img").count()) == (1, 4)
    page.locator("#files .entry", has_text="edited").click()
    page.keyboard.press("t")
    assert len(exported(page, tmp_path / "one.csv")) == 1
    expect(page.locator("#progress")).to_have_text("0 of 1 decided")
    page.keyboard.press("Shift+A")
    labels = {line["uri"].rpartition("/")[2]: line["label"] for line in exported(page, tmp_path / "all.csv")}
    assert labels == dict.fromkeys(files, "authentic") | {"edited.jpg": "tampered"}


def test_thumbnails_show_the_screened_files_with_their_evidence(run, opened, tmp_path):
    write_files(tmp_path / "in", {"3.jpg": encoded(photo(30))})
    forgery_ray.report(run, thumbnails=True)
    page = opened(run)
    page.locator(".entry", has_text="/2.jpg").click()
    assert page.locator("#picture img").evaluate_all("all => all.map(each => each.naturalWidth)") == [
        320,
        320,
    ]
    page.keyboard.press("e")
    expect(page.locator("#evidence")).to_be_hidden()
    page.locator(".entry", has_text="/3.jpg").click()
    expect(page.locator("#case")).to_contain_text("has changed since")


@pytest.mark.parametrize("mode", ["", "gz"])
def test_a_shards_members_get_thumbnails(screen, root, mode):
    shard, content = io.BytesIO(), encoded(photo(0, tint=90), "JPEG")
    with tarfile.open(fileobj=shard, mode=f"w:{mode}") as tar:
        member = tarfile.TarInfo("a.jpg")
        member.size = len(content)
        tar.addfile(member, io.BytesIO(content))
    screen(write_files(f"{root}/in", {f"s.tar{mode and '.gz'}": shard.getvalue()}), f"{root}/out")
    assert b"image/webp" not in storage.read_bytes(f"{root}/out/report.html")
    assert b"image/webp" in storage.read_bytes(forgery_ray.report(f"{root}/out", thumbnails=True))


def test_a_large_run_makes_a_small_report_that_says_what_it_leaves_out(run, opened):
    count, rng, output = 100_000, np.random.default_rng(0), RunOutput(str(run))
    digests = [rng.bytes(32).hex() for _ in range(count)]
    columns = {"uri": [f"/{'<' * 400}{n}" for n in range(count)], "sha256": digests, "pdq": digests}
    columns |= {
        "verdict": ["review"] * count,
        "forgery_score": rng.uniform(0.5, 1, count),
        "regions": [[]] * count,
    }
    storage.write_bytes(output.part_uri(0), as_parquet([conformed(pa.table(columns), SCHEMA)]))
    summary = json.loads((run / "run.json").read_text())
    summary["counts"] |= {"verdicts": {"review": count}, "labels": {}}
    (run / "run.json").write_text(json.dumps(summary))
    forgery_ray.report(run)
    assert (run / "report.html").stat().st_size < 7 * 2**20  # Thumbnails add at most 11 MiB.
    page = opened(run)
    shown = page.inner_text("#progress").split()[2]
    expect(page.locator("#extent")).to_contain_text(f"shows {shown} of the 100,000")
    assert names_in(page)[0].endswith(f"<{columns['forgery_score'].argmax()}")


def test_a_file_of_the_users_is_not_replaced(screen, tmp_path):
    write_files(tmp_path, {"in/a.png": encoded(photo(0)), "out/report.html": b"mine"})
    with pytest.raises(forgery_ray.UsageError, match=r"report\.html is not part of"):
        screen(tmp_path / "in", tmp_path / "out")
