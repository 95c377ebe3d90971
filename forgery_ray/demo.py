"""The demo: forge a few photographs, then screen them beside untouched ones."""

import io
from collections.abc import Iterator

import numpy as np
from PIL import Image, ImageDraw, ImageFilter
from sklearn.datasets import load_sample_images

import forgery_ray
from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.runs.summary import RunSummary
from forgery_ray.sources.manifests import write_manifest

SCENES = 12
WIDTH, HEIGHT, PATCH = 448, 320, 112
MARKER = ".forgery-ray-demo"


def run_demo(folder: str) -> RunSummary:
    folder = storage.absolute(folder)
    with storage.as_usage_error():
        storage.check_can_be_folder(folder)
        if not storage.is_file(storage.join(folder, MARKER)) and next(storage.walk(folder), None):
            raise UsageError(f"{folder} holds other files; name an empty folder for the demo.")
        storage.write_bytes(storage.join(folder, MARKER), b"")
    return forgery_ray.screen(write_labelled_set(folder), storage.join(folder, "run"), overwrite=True)


def write_labelled_set(folder: str) -> str:
    items, manifest = [], storage.join(folder, "manifest.csv")
    for scene, label, image in _labelled_images():
        uri, content = storage.join(folder, f"images/{scene:02}-{label}.jpg"), io.BytesIO()
        image.save(content, "JPEG", quality=92)
        storage.write_bytes(uri, content.getvalue())
        items.append({"uri": uri, "label": label, "group": scene})
    write_manifest(manifest, items)
    return manifest


def _labelled_images() -> Iterator[tuple[int, str, Image.Image]]:
    """Views of the two photographs that scikit-learn ships, so that nothing is downloaded."""
    photos = [Image.fromarray(pixels) for pixels in load_sample_images().images]
    rng = np.random.default_rng(0)

    def somewhere(image: Image.Image, width: int, height: int) -> Image.Image:
        left, top = (int(corner) for corner in rng.integers(0, [image.width - width, image.height - height]))
        return image.crop((left, top, left + width, top + height))

    outline = Image.new("L", (PATCH, PATCH))
    ImageDraw.Draw(outline).ellipse((4, 4, PATCH - 5, PATCH - 5), fill=255)
    outline = outline.filter(ImageFilter.GaussianBlur(1))
    for scene in range(SCENES):
        view, other = somewhere(photos[scene % 2], WIDTH, HEIGHT), photos[1 - scene % 2]
        yield scene, "authentic", view
        donors = {"splice": other, "copy_move": view.crop((0, HEIGHT // 3, WIDTH // 2, HEIGHT))}
        for label, donor in donors.items():
            forged = view.copy()
            place = (WIDTH - PATCH - 16, int(rng.integers(HEIGHT - PATCH)))
            forged.paste(somewhere(donor, PATCH, PATCH), place, outline)
            yield scene, label, forged
