import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from making import blank_png, encoded, photo
from PIL import ExifTags, Image, ImageOps, PngImagePlugin

from forgery_ray.errors import ItemError
from forgery_ray.images.decode import FORMATS, decode


def pixels_of(content):
    return decode(content)[0].pixels


@pytest.mark.parametrize("format", ["JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP"])
def test_each_format_is_named_from_its_content(format):
    picture, found, _ = decode(encoded(photo(0), format))
    assert found == format
    assert np.abs(picture.pixels - np.asarray(photo(0), int)).mean() < 14


@pytest.mark.parametrize("format", ["PNG", "TIFF"])
@pytest.mark.parametrize("orientation", range(1, 9))
def test_images_are_turned_upright_once(format, orientation):
    image = photo(1, (60, 40))
    image.getexif()[ExifTags.Base.Orientation] = orientation
    content = encoded(image, format, exif=image.getexif())
    assert np.array_equal(pixels_of(content), ImageOps.exif_transpose(image))


def test_damaged_exif_costs_nothing():
    assert pixels_of(encoded(photo(1), exif=b"Exif\0\0nonsense")).shape == (240, 320, 3)


def test_sixteen_bit_grey_is_scaled_not_clipped():
    image = Image.fromarray(np.array([[0, 128 * 257, 65535]], np.uint16))
    assert pixels_of(encoded(image))[0, :, 0].tolist() == [0, 128, 255]


def test_transparent_pixels_are_white():
    assert pixels_of(encoded(Image.new("RGBA", (2, 2), (9, 9, 9, 0))))[0, 0].tolist() == [255, 255, 255]


def test_cmyk_keeps_its_colour():
    content = encoded(Image.new("RGB", (16, 16), (200, 30, 30)).convert("CMYK"), "JPEG")
    assert pixels_of(content)[0, 0] == pytest.approx([200, 30, 30], abs=3)


def test_large_xmp_costs_nothing():
    notes = PngImagePlugin.PngInfo()
    notes.add_itxt("XML:com.adobe.xmp", "x" * 3_000_000, zip=True)
    assert pixels_of(encoded(photo(1), pnginfo=notes)).shape == (240, 320, 3)


WHOLE = {format: encoded(photo(2, (96, 64)), format) for format in FORMATS}
WHOLE["progressive"] = encoded(photo(2, (96, 64)), "JPEG", progressive=True)


@pytest.mark.parametrize("kind", WHOLE)
@given(share=st.floats(0, 1))
def test_half_an_image_is_never_scored(kind, share):
    try:
        pixels = pixels_of(WHOLE[kind][: int(share * len(WHOLE[kind]))])
    except ItemError as error:
        assert error.code == "corrupt" or (error.code == "not_an_image" and share < 0.1)
    else:
        assert np.array_equal(pixels, pixels_of(WHOLE[kind]))


@pytest.mark.parametrize("kind", ["JPEG", "progressive"])
@pytest.mark.parametrize("ending", [b"\xff\xd9", bytes(50_000)], ids=["end marker", "zeros"])
def test_half_a_jpeg_is_caught_however_it_ends(kind, ending):
    with pytest.raises(ItemError, match="damaged"):
        decode(WHOLE[kind][:-300] + ending)
    with pytest.raises(ItemError, match="damaged"):
        decode(WHOLE[kind][:-300].replace(b"\xff\xdb", b"stray\xff\xdb", 1) + ending)


def test_an_interlaced_png():
    """One pixel wide, so that each pass's rows are whole rows."""
    assert pixels_of(blank_png(1, 5, interlaced=True)).shape == (5, 1, 3)
    with pytest.raises(ItemError, match="before its last row"):
        decode(blank_png(1, 5, rows=4, interlaced=True))


def test_a_png_whose_pixels_end_early_is_caught():
    with pytest.raises(ItemError, match="damaged"):
        decode(blank_png(20, 20, rows=19))


@pytest.mark.parametrize("mode", ["1", "L", "P", "RGB", "RGBA", "I;16"])
@pytest.mark.parametrize("value", [0, 1])
def test_a_png_may_end_in_any_colour(mode, value):
    assert pixels_of(encoded(Image.new(mode, (3, 3), value))).shape == (3, 3, 3)


@pytest.mark.parametrize("ending", [b"\xff\xd9 a motion photo's video", bytes(99) + b"\xff\xd9"])
def test_stray_bytes_after_a_whole_jpeg_cost_nothing(ending):
    assert np.array_equal(pixels_of(WHOLE["JPEG"][:-2] + ending), pixels_of(WHOLE["JPEG"]))


def oversized_bmp():
    content = bytearray(encoded(photo(0, (4, 4)), "BMP"))
    content[18:26] = (20_000).to_bytes(4, "little") * 2
    return bytes(content)


@pytest.mark.parametrize(
    ("content", "code"),
    [
        (b"", "not_an_image"),
        (b"<html>404</html>", "not_an_image"),
        (encoded(photo(0), "PPM"), "not_an_image"),
        (encoded(photo(0), "JPEG")[:5000], "corrupt"),
        (encoded(photo(0))[:5000], "corrupt"),
        (oversized_bmp(), "too_large"),
    ],
    ids=["empty", "html", "other format", "half a JPEG", "half a PNG", "400 megapixels"],
)
def test_unreadable_files_have_a_code(content, code):
    with pytest.raises(ItemError) as raised:
        decode(content)
    assert raised.value.code == code
