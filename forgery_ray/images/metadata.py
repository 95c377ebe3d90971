"""What a file gives away without its pixels being seen. For audits only: no score may read it."""

import io
import zlib
from contextlib import suppress
from typing import Any

from PIL import ExifTags, Image, JpegImagePlugin

from forgery_ray.images.decode import FORMATS


def describe(content: bytes) -> dict[str, Any]:
    """Of a file that `decode` accepts."""
    image = Image.open(io.BytesIO(content), formats=FORMATS)
    tables = [list(table) for table in getattr(image, "quantization", {}).values()]
    tags: dict[int, Any] = {}
    with suppress(Exception):  # As in `decode`, odd EXIF costs nothing.
        tags = dict(image.getexif())
    return {
        "format": str(image.format),
        "colour mode": image.mode,
        "width": image.width,
        "height": image.height,
        "aspect ratio": image.width / image.height,
        "bytes a pixel": len(content) / (image.width * image.height),
        "JPEG quantisation table": f"{sum(map(sum, tables)):06}-{zlib.crc32(repr(tables).encode())}",
        "JPEG subsampling": JpegImagePlugin.get_sampling(image),
        "kinds of metadata": " ".join(sorted(map(str, image.info))),
        "camera": str(tags.get(ExifTags.Base.Model)),
        "software": str(tags.get(ExifTags.Base.Software)),
    }
