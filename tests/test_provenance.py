import random
import socket
import time

import pytest
from making import encoded, photo, write_files
from PIL import PngImagePlugin
from runs import rows_of
from signing import SOURCE_TYPES, signed, signer

import forgery_ray
from forgery_ray.errors import ItemError
from forgery_ray.images.decode import decode
from forgery_ray.images.provenance import CREDENTIALS_BOX, read_credentials, xmp_declares_ai
from forgery_ray.screening.decoders import Decoder

# The test network passes blue images, and raises red ones.
BLUE, RED = (encoded(photo(0, tint=tint), "JPEG") for tint in (-90, 90))


def xmp(source, form='<rdf:Description Iptc4xmpExt:DigitalSourceType="{}"/>'):
    return f"<x:xmpmeta>{form.format(SOURCE_TYPES + source)}</x:xmpmeta>".encode()


def test_only_intact_credentials_that_declare_ai_change_a_verdict(screen, small_bundle, tmp_path):
    files = {
        "plain": BLUE,
        "generated": signed(BLUE),
        "changed": signed(BLUE) + b"more",
        "garbled": signed(BLUE).replace(b"c2cl", b"xxxx"),
        "camera": signed(BLUE, "digitalCapture"),
        "iptc": encoded(photo(0, tint=-90), "JPEG", xmp=xmp("trainedAlgorithmicMedia")),
        "raised": RED,
        "raised camera": signed(RED, "digitalCapture"),
    }
    screen(write_files(tmp_path / "in", files), tmp_path / "out")
    rows = {row["uri"].rpartition("/")[2]: row for row in rows_of(tmp_path / "out")}
    assert {
        name: (r["provenance"], r["declared_ai"], r["verdict"], r["detector"]) for name, r in rows.items()
    } == {
        "plain": ("none", False, "pass", None),
        "generated": ("valid", True, "flag", "provenance"),
        "changed": ("invalid", True, "pass", None),
        "garbled": ("invalid", False, "pass", None),
        "camera": ("valid", False, "pass", None),
        "iptc": ("none", True, "pass", None),
        "raised": ("none", False, "review", "copy_move"),
        "raised camera": ("valid", False, "review", "copy_move"),
    }
    assert rows["generated"]["forgery_score"] == rows["plain"]["forgery_score"]
    found = forgery_ray.explain(rows["generated"]["uri"], models=small_bundle, detectors="copy_move")
    assert (found.verdict, found.reason) == ("flag", rows["generated"]["reason"])
    assert "credentials" in found.reason


@pytest.mark.parametrize("format", ["PNG", "WEBP", "TIFF", "GIF", "AVIF"])
def test_credentials_are_found_in_each_container(format):
    content = signed(encoded(photo(0), format), kind=f"image/{format.lower()}")
    assert read_credentials(content) == ("valid", True)


@pytest.mark.parametrize(("relationship", "declares"), [("componentOf", True), ("inputTo", False)])
def test_a_generated_part_counts_and_a_mere_input_does_not(relationship, declares):
    content = signed(BLUE, "digitalCapture", part=(signed(RED), relationship))
    assert read_credentials(content) == ("valid", declares)
    broken = signed(BLUE, "digitalCapture", part=(signed(RED) + b"more", relationship))
    assert not read_credentials(broken).prove_ai


def test_credentials_stay_intact_when_their_certificate_expires():
    content = signed(BLUE, by=signer(seconds=3))
    time.sleep(3.5)
    assert read_credentials(content) == ("valid", True)
    assert read_credentials(content.replace(b"trainedAlg", b"TrainedAlg")).state == "invalid"


def test_an_address_in_an_image_is_not_fetched():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        content = signed(BLUE, remote=f"http://127.0.0.1:{server.getsockname()[1]}/manifest")
        assert read_credentials(content) == ("none", False)
        assert not read_credentials(content + CREDENTIALS_BOX).prove_ai  # This one reaches the library.
        with pytest.raises(BlockingIOError):
            server.accept()


def test_credentials_that_are_cut_or_overwritten_never_raise():
    content, rng = signed(BLUE), random.Random(0)
    start = content.index(b"c2pa.assertions")
    for _ in range(60):
        at = rng.randrange(start, start + 600)
        assert read_credentials(content[:at] + content[at + 40 :]).state != "valid"


def test_a_crash_on_credentials_keeps_the_scores(screen, tmp_path, monkeypatch):
    ask = Decoder._ask

    def crashing(self, task, *arguments):
        if task == "credentials":
            raise ItemError("decoder_crashed", "")
        return ask(self, task, *arguments)

    monkeypatch.setattr(Decoder, "_ask", crashing)
    screen(write_files(tmp_path / "in", {"a": signed(BLUE)}), tmp_path / "out")
    assert [(r["status"], r["verdict"], r["provenance"]) for r in rows_of(tmp_path / "out")] == [
        ("ok", "pass", "invalid")
    ]


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF"])
def test_the_digital_source_type_is_read_from_each_format(format):
    packet, text = xmp("compositeWithTrainedAlgorithmicMedia"), PngImagePlugin.PngInfo()
    text.add_itxt("XML:com.adobe.xmp", packet.decode(), zip=True)
    options = {"PNG": {"pnginfo": text}, "TIFF": {"tiffinfo": {700: packet}}}.get(format, {"xmp": packet})
    assert xmp_declares_ai(decode(encoded(photo(0), format, **options)).xmp)


@pytest.mark.parametrize(
    ("packet", "declares"),
    [
        (xmp("trainedAlgorithmicMedia", "<i:DigitalSourceType>\n {}</i:DigitalSourceType>"), True),
        (xmp("trainedAlgorithmicMedia", "<i:DigitalSourceType rdf:resource='{}'/>"), True),
        (xmp("trainedAlgorithmicMedia", "<dc:description>Not {}</dc:description>"), False),
        (xmp("algorithmicMedia"), False),
        (xmp("digitalCapture"), False),
    ],
)
def test_only_that_property_with_that_value_declares_ai(packet, declares):
    assert xmp_declares_ai(packet) == declares
