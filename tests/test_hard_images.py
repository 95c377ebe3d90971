"""Images that are huge, or that crash or hang a decoder."""

import struct
import sys

import numpy as np
import pytest
from commands import run
from making import blank_png, encoded, small, write_files
from PIL import Image
from runs import codes, rows_of

from forgery_ray.detectors.whole_image import WholeImageDetector
from forgery_ray.images.decode import MAX_BYTES
from forgery_ray.screening import screener
from forgery_ray.screening.decoders import Decoder

# No known file does these things to Pillow, so the decoder's process is taught to.
FAULTY_PILLOW = """
import ctypes, os, signal, time
from PIL import Image
real = Image.open
def faulty(file, **options):
    content = file.getvalue()
    if content.endswith(b"crash"):
        ctypes.string_at(0)
    if content.endswith(b"hang"):
        time.sleep(1000)
    if content.endswith(b"unlucky") and not os.path.exists(__file__ + ".once"):
        open(__file__ + ".once", "w").close()
        os.kill(os.getpid(), signal.SIGKILL)
    return real(file, **options)
Image.open = faulty
"""


def test_a_crash_or_a_hang_costs_only_its_own_row(screen, tmp_path, monkeypatch):
    monkeypatch.syspath_prepend(write_files(tmp_path / "site", {"sitecustomize.py": FAULTY_PILLOW.encode()}))
    names = ["a", "crash", "d", "hang", "i", "unlucky", "z"]
    screen(
        write_files(tmp_path / "in", {n: small(0) + n.encode() for n in names}),
        tmp_path / "out",
        decode_timeout=2,
    )
    assert codes(tmp_path / "out") == dict.fromkeys(names) | {"crash": "decoder_crashed", "hang": "timed_out"}


def test_a_score_that_is_not_a_number_costs_only_its_own_row(screen, tmp_path, monkeypatch):
    conclude = WholeImageDetector.conclude
    monkeypatch.setattr(
        WholeImageDetector,
        "conclude",
        lambda self, v, logits: conclude(self, v, logits if v.inputs.any() else [np.nan]),
    )
    files = {"a": small(0), "black": encoded(Image.new("RGB", (9, 9))), "c": small(1)}
    screen(write_files(tmp_path / "in", files), tmp_path / "out")
    assert codes(tmp_path / "out") == {"a": None, "black": "detector_failed", "c": None}


def claiming(format, side):
    """A small file whose header says that it is `side` pixels each way."""
    content = encoded(Image.new("RGB", (272, 272)), format)
    order = "<" if format in ("GIF", "BMP", "TIFF") else ">"
    return content.replace(struct.pack(f"{order}H", 272), struct.pack(f"{order}H", side))


CAPPED = """
import resource, sys, psutil
from forgery_ray import storage
from forgery_ray.errors import ItemError
from forgery_ray.images.decode import MAX_BYTES, decode
spent = psutil.Process()
resource.setrlimit(resource.RLIMIT_AS, (spent.memory_info().vms + 2**27,) * 2)
resource.setrlimit(resource.RLIMIT_CPU, (int(sum(spent.cpu_times()[:2])) + 3,) * 2)
for path in sys.argv[1:]:
    try:
        decode(storage.read_bytes(path, MAX_BYTES))
    except ItemError as error:
        print(error.code)
"""


def test_past_a_limit_nothing_is_read_or_decoded(screen, tmp_path):
    files = {format: claiming(format, 30_000) for format in ("JPEG", "GIF", "BMP", "TIFF", "AVIF", "HEIF")}
    folder = write_files(tmp_path / "in", files | {"PNG": blank_png(16_000, 16_000), "bytes": small(0)})
    with (folder / "bytes").open("ab") as file:
        file.truncate(MAX_BYTES + 1)
    paths = sorted(folder.iterdir())
    capped = run([sys.executable, "-c", CAPPED, *paths])
    assert dict(zip(paths, capped.stdout.split(), strict=True)) == dict.fromkeys(paths, "too_large")
    screen(write_files(folder, {"fine": small(0)}), tmp_path / "out")
    assert codes(tmp_path / "out") == {path.name: "too_large" for path in paths} | {"fine": None}


def test_200_megapixel_photographs_are_scored(screen, tmp_path):
    screen(write_files(tmp_path / "in", {"giant": blank_png(16_320, 12_240)}), tmp_path / "out")
    assert [(row["status"], row["width"]) for row in rows_of(tmp_path / "out")] == [("ok", 16_320)]


@pytest.mark.parametrize("padding", [0, 5000], ids=["pixels", "bytes"])
def test_a_worker_holds_one_giant_at_a_time(screen, tmp_path, monkeypatch, padding):
    monkeypatch.setattr(screener, "ORDINARY", screener.Limits(5000, 10**6 if padding else 100, 1))
    look, decode, giants, most, decoded = screener.Screener._look, Decoder.__call__, [], [], []

    def counting(self, task, limits):
        giants.extend([task] * (limits == screener.GIANT))
        most.append(len(giants))
        look(self, task, limits)
        giants.remove(task)

    def recording(self, *arguments):
        seen = decode(self, *arguments)
        decoded.append(len(giants))
        return seen

    monkeypatch.setattr(screener.Screener, "_look", counting)
    monkeypatch.setattr(Decoder, "__call__", recording)
    screen(
        write_files(tmp_path / "in", {str(n): small(n) + bytes(padding) for n in range(20)}), tmp_path / "out"
    )
    assert (max(most), decoded) == (1, [1] * 20)
