"""The one decoder that training and screening share."""

import io
import re
import warnings
from contextlib import suppress
from typing import NamedTuple

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from forgery_ray.errors import ItemError
from forgery_ray.images.picture import Picture, as_image
from forgery_ray.images.wholeness import load_whole

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")  # JPEG includes MPO.
SIGNATURES = (b"\xff\xd8\xff", b"\x89PNG", b"GIF8", b"II*\0", b"MM\0*")
BRANDS = (b"ftypavif", b"ftypavis", b"ftypheic", b"ftypheix", b"ftypmif1")

UPRIGHTING = {
    2: Image.Transpose.FLIP_LEFT_RIGHT,
    3: Image.Transpose.ROTATE_180,
    4: Image.Transpose.FLIP_TOP_BOTTOM,
    5: Image.Transpose.TRANSPOSE,
    6: Image.Transpose.ROTATE_270,
    7: Image.Transpose.TRANSVERSE,
    8: Image.Transpose.ROTATE_90,
}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# Pillow raises at twice this figure. Its default would refuse a 200-megapixel phone photograph.
Image.MAX_IMAGE_PIXELS = MAX_PIXELS // 2
warnings.filterwarnings("ignore", category=Image.DecompressionBombWarning)
# Editors write more than the default 1 MB of XMP.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class Decoded(NamedTuple):
    picture: Picture
    format: str
    xmp: bytes


def decode(content: bytes, max_pixels: int = MAX_PIXELS) -> Decoded:
    """The first frame as a viewer shows it, and the format that the content is in."""
    try:
        if content[4:12] in BRANDS and _declared_pixels(content) > max_pixels:
            raise Image.DecompressionBombError
        image: Image.Image = Image.open(io.BytesIO(content), formats=FORMATS)
        if image.width * image.height > max_pixels:
            raise Image.DecompressionBombError
        loaded = load_whole(image, content)
        image_format, orientation, xmp = str(image.format), _orientation(image), _xmp(image)
        if isinstance(loaded, Image.Image):
            image = loaded = _rgb(loaded)  # Each step drops the last, so a large image is held twice at most.
        if isinstance(orientation, int) and orientation in UPRIGHTING:
            loaded = as_image(loaded)
            loaded = loaded.transpose(UPRIGHTING[orientation])
        return Decoded(Picture(loaded), image_format, xmp)
    except UnidentifiedImageError as error:
        if content.startswith(SIGNATURES) or content[4:12] in BRANDS or content[8:12] == b"WEBP":
            raise ItemError(
                "corrupt", "The image's header is damaged, or is of a kind not supported."
            ) from error
        reason = "The file is not an image in a supported format." if content else "The file is empty."
        raise ItemError("not_an_image", reason) from error
    except Image.DecompressionBombError as error:
        raise ItemError("too_large", f"The image has more than {max_pixels:,} pixels.") from error
    except MemoryError as error:
        raise ItemError("decoder_crashed", "There was too little memory to decode the image.") from error
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        raise ItemError("corrupt", f"The image is damaged: {' '.join(str(error).split())}") from error


def _declared_pixels(content: bytes) -> int:
    """Of an AVIF or HEIF file. Their libraries report one that is past their own limit as damaged."""
    sizes = re.findall(rb"\x00{3}\x14ispe\x00{4}(.{4})(.{4})", content[: 2**16], re.DOTALL)
    return max((int.from_bytes(width) * int.from_bytes(height) for width, height in sizes), default=0)


def _orientation(image: Image.Image) -> object:
    # Not `exif_transpose`, which also rewrites the tags and fails on some phones' files.
    with suppress(Exception):
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _xmp(image: Image.Image) -> bytes:
    xmp = image.info.get("xmp") or image.info.get("XML:com.adobe.xmp")
    return xmp if isinstance(xmp, bytes) else str(xmp or "").encode(errors="replace")


def _rgb(image: Image.Image) -> Image.Image:
    # `convert` clips deep grey to white in place of scaling it.
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        top = 65535 if image.mode.startswith("I") else 1 if values.max() <= 1 else 255
        levels = np.multiply(values, 255 / top, dtype=np.float32)
        image = Image.fromarray(levels.round(out=levels).clip(0, 255, out=levels).astype(np.uint8))
    if image.has_transparency_data:
        coloured = image if image.mode == "RGBA" else image.convert("RGBA")
        image = Image.new("RGB", image.size, "white")
        image.paste(coloured, mask=coloured)
    return image if image.mode == "RGB" else image.convert("RGB")
