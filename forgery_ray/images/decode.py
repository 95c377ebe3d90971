"""The one decoder that training and screening share."""

import io
import warnings
from contextlib import suppress

import numpy as np
import pillow_heif
from PIL import ExifTags, Image, UnidentifiedImageError

from forgery_ray.errors import ItemError
from forgery_ray.images.picture import Picture

MAX_BYTES = 256 * 2**20
MAX_PIXELS = 250_000_000
FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "TIFF", "GIF", "BMP")  # JPEG includes MPO.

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


def decode(content: bytes) -> tuple[Picture, str]:
    """The first frame as a viewer shows it, and the format that the content is in."""
    try:
        image = Image.open(io.BytesIO(content), formats=FORMATS)
        image.load()
        return Picture(_upright(_rgb(image), _orientation(image))), str(image.format)
    except UnidentifiedImageError as error:
        reason = "The file is not an image in a supported format." if content else "The file is empty."
        raise ItemError("not_an_image", reason) from error
    except Image.DecompressionBombError as error:
        raise ItemError("too_large", f"The image has more than {MAX_PIXELS:,} pixels.") from error
    except Exception as error:  # Decoders raise every kind of exception on damaged files.
        raise ItemError("corrupt", f"The image is damaged: {' '.join(str(error).split())}") from error


def _orientation(image: Image.Image) -> object:
    # Not `exif_transpose`, which also rewrites the tags and fails on some phones' files.
    with suppress(Exception):
        return image.getexif().get(ExifTags.Base.Orientation)
    return None


def _upright(image: Image.Image, orientation: object) -> Image.Image:
    turn = UPRIGHTING.get(orientation) if isinstance(orientation, int) else None
    return image if turn is None else image.transpose(turn)


def _rgb(image: Image.Image) -> Image.Image:
    # `convert` clips deep grey to white in place of scaling it.
    if image.mode.startswith(("I", "F")):
        values = np.asarray(image)
        top = 65535 if image.mode.startswith("I") else 1 if values.max() <= 1 else 255
        image = Image.fromarray((values * np.float32(255 / top)).round().clip(0, 255).astype(np.uint8))
    if image.has_transparency_data:
        image = Image.alpha_composite(Image.new("RGBA", image.size, "white"), image.convert("RGBA"))
    return image if image.mode == "RGB" else image.convert("RGB")
