import re

import pytest
from making import encoded, photo, write_files
from typer.testing import CliRunner

import forgery_ray
from forgery_ray.cli import app


def classes(folder, forged_quality):
    files = {f"authentic/{n}.jpg": encoded(photo(n, (48, 32)), "JPEG", quality=90) for n in range(120)}
    files |= {
        f"splice/{n}.jpg": encoded(photo(n, (48, 32)), "JPEG", quality=forged_quality)
        for n in range(120, 160)
    }
    return write_files(folder, files)


def printed(folder):
    result = CliRunner().invoke(app, ["audit", str(folder)])
    assert result.exit_code == 0, result.output
    return result.stdout


def test_a_shortcut_is_found_and_named(tmp_path):
    text = printed(classes(tmp_path, forged_quality=89))
    assert float(re.search(r"^Metadata-only accuracy: ([\d.]+)%$", text, re.MULTILINE)[1]) > 98
    assert "give the label away: JPEG quantisation table (100.0%)" in text
    assert re.search(r"authentic +120 +75.0% +120 JPEG +120 of 48x32", text)


def test_a_clean_set_is_near_chance_however_uneven(tmp_path):
    shortcut = forgery_ray.audit(classes(tmp_path, forged_quality=90)).shortcut
    assert (shortcut.accuracy, shortcut.giveaways) == (pytest.approx(0.5, abs=0.12), {})


def test_duplicates_and_scenes_that_cross_splits(tmp_path):
    files = {
        "a": encoded(photo(0)),
        "copy": encoded(photo(0)),
        "b": encoded(photo(1)),
        "b2": encoded(photo(1), "BMP"),
    }
    lines = [
        "uri,label,group,split",
        "a,authentic,x,train",
        "copy,splice,y,train",
        "b,authentic,x,Test",
        "b2,authentic,,val",
        "gone,splice,,",
    ]
    write_files(tmp_path, files | {"m.csv": "\n".join(lines).encode()})
    found = forgery_ray.audit(tmp_path / "m.csv")
    assert [own[:4] for own in (found.identical, found.alike, found.scenes)] == [
        (1, 2, 1, 0),
        (2, 4, 1, 1),
        (1, 2, 0, 1),
    ]
    assert (found.unreadable, found.shortcut) == ({"not_found": 1}, None)
    assert f"1 that cross splits\n  such as {tmp_path}/a, {tmp_path}/b" in printed(tmp_path / "m.csv")
