import numpy as np
import pdqhash
from hypothesis import example, given
from hypothesis import strategies as st
from making import encoded, photo, write_files
from PIL import ExifTags, Image, ImageDraw
from runs import rows_of

from forgery_ray.images import hashes
from forgery_ray.images.picture import Picture
from forgery_ray.reporting import review_queue
from forgery_ray.runs.database import verdicts_of
from forgery_ray.runs.output import RunOutput


def queue_of(folder):
    with verdicts_of(RunOutput(str(folder))) as database:
        return review_queue.review_queue(database).entries


def distance(one, other):
    return (int(one, 16) ^ int(other, 16)).bit_count()


@example(3000, 2000)
@example(64, 64)
@given(st.integers(40, 900), st.integers(40, 900))
def test_pdq_is_the_reference_hash_in_its_usual_spelling(width, height):
    image = photo(width, (width, height))
    bits = "".join(map(str, pdqhash.compute(np.asarray(image))[0]))
    assert hashes.hashes_of(Picture(image)).pdq == f"{int(bits, 2):064x}"


def test_a_large_frames_fine_hash_agrees_with_a_small_copys_and_not_with_an_edit():
    large = photo(0, (3001, 2203))
    edited = large.copy()
    ImageDraw.Draw(edited).rectangle((500, 500, 570, 570), "green")
    own, *others = (
        hashes.hashes_of(Picture(each)).fine for each in (large, large.resize((600, 440)), edited)
    )
    assert [hashes.fine_hashes_agree(own, other) for other in others] == [True, False]


def test_copies_are_one_entry_and_an_edited_copy_is_its_own(screen, tmp_path, monkeypatch):
    original = photo(0, (640, 480), tint=90)
    files = {f"same{n}": encoded(original) for n in range(5)}
    files |= {f"saved{quality}": encoded(original, "JPEG", quality=quality) for quality in (70, 90)}
    files |= {"half": encoded(original.resize((320, 240)), "WEBP"), "other": encoded(photo(1, tint=90))}
    for name, left in (("edited", 100), ("edited elsewhere", 400)):
        edited = original.copy()
        ImageDraw.Draw(edited).rectangle((left, 100, left + 14, 114), "green")
        files[name] = encoded(edited)
    screen(write_files(tmp_path / "in", files), tmp_path / "out")

    rows = {row["uri"].rpartition("/")[2]: row for row in rows_of(tmp_path / "out")}
    assert {row["verdict"] for row in rows.values()} == {"review"}
    assert distance(rows["edited"]["pdq"], rows["same0"]["pdq"]) <= hashes.PDQ_MATCH
    groups = [
        sorted(row["uri"].rpartition("/")[2] for file in entry for row in file.get("copies", [file]))
        for entry in queue_of(tmp_path / "out")
    ]
    copies = ["half", *(f"same{n}" for n in range(5)), "saved70", "saved90"]
    assert sorted(groups) == [["edited"], ["edited elsewhere"], copies, ["other"]]

    monkeypatch.setattr(review_queue, "COPIES_BYTES", 0)  # Copies never take another picture's place.
    assert sorted(sum(file["uploads"] for file in entry) for entry in queue_of(tmp_path / "out")) == [
        1,
        1,
        1,
        8,
    ]


def test_a_rows_regions_are_in_upright_pixels(screen, tmp_path):
    forged, tags = photo(0, (480, 320)), Image.Exif()
    forged.paste(forged.crop((20, 20, 120, 120)), (340, 200))
    tags[ExifTags.Base.Orientation] = 6
    write_files(tmp_path / "in", {"a.png": encoded(forged.transpose(Image.Transpose.ROTATE_90), exif=tags)})
    screen(tmp_path / "in", tmp_path / "out", models=None)
    (row,) = rows_of(tmp_path / "out")
    centres = sorted(
        ((box["left"] + box["right"]) / 2, (box["top"] + box["bottom"]) / 2) for box in row["regions"]
    )
    assert (row["detector"], np.abs(np.subtract(centres, [(70, 70), (390, 250)])).max() < 25) == (
        "copy_move",
        True,
    )
