"""The tests' own images, datasets and bundles."""

import csv
import io
import struct
import zlib

import numpy as np
import safetensors.torch
import torch
from PIL import Image

from forgery_ray import storage
from forgery_ray.detectors.bundle import describe_weights, save_model
from forgery_ray.detectors.card import Card
from forgery_ray.detectors.torch_runtime import build_network
from forgery_ray.labels import DETECTORS
from forgery_ray.training.recipe import Recipe, load_recipe
from forgery_ray.training.state import weights_of

PER_LABEL = {"authentic": 16, "splice": 8, "copy_move": 8, "ai_generated": 8, "tampered": 4}


def photo(seed, size=(320, 240), tint=0):
    """Noise at several scales, which has detail everywhere as a photograph does."""
    rng = np.random.default_rng(seed)
    layers = [Image.fromarray(rng.integers(0, 256, (n, n, 3), np.uint8)) for n in (3, 10, 30, 90)]
    mixed = np.mean([np.asarray(layer.resize(size, Image.Resampling.BICUBIC)) for layer in layers], 0)
    return Image.fromarray(
        ((mixed - 128) * 2 + 128 + np.array([tint, 0, -tint])).clip(0, 255).astype(np.uint8)
    )


def encoded(image, format="PNG", **options):
    buffer = io.BytesIO()
    image.save(buffer, format, **options)
    return buffer.getvalue()


def small(seed, format="JPEG"):
    return encoded(photo(seed, (48, 32)), format)


def blank_png(width, height, rows=None, interlaced=False):
    def chunk(kind, content):
        return (
            struct.pack(">I", len(content)) + kind + content + struct.pack(">I", zlib.crc32(kind + content))
        )

    packer, row = zlib.compressobj(1), bytes(1 + 3 * width)
    pixels = b"".join(packer.compress(row) for _ in range(rows or height)) + packer.flush()
    header = struct.pack(">IIBBBBB", width, height, 8, 2, 0, 0, interlaced)
    return b"\x89PNG\r\n\x1a\n" + chunk(b"IHDR", header) + chunk(b"IDAT", pixels) + chunk(b"IEND", b"")


def write_files(folder, files):
    for name, content in files.items():
        storage.write_bytes(f"{folder}/{name}", content)
    return folder


def write_dataset(folder):
    """Class folders, and the manifest beside them. Forged images are redder, so they can be learnt."""
    rows = []
    for label, count in PER_LABEL.items():
        for number in range(count):
            name = f"images/{label}/{number}.jpg"
            image = photo(len(rows), tint=-50 if label == "authentic" else 50)
            storage.write_bytes(str(folder / name), encoded(image, "JPEG"))
            rows.append([name, label, f"scene{number}", f"{len(rows):03}", "ab"[number % 2]])
    with (folder / "manifest.csv").open("w", newline="") as file:
        csv.writer(file).writerows([["uri", "label", "group", "upload_id", "shard"], *rows])
    return folder / "manifest.csv"


def upload(folder, prefix):
    for path in folder.rglob("*"):
        if path.is_file():
            storage.write_bytes(f"{prefix}/{path.relative_to(folder)}", path.read_bytes())


def paper_recipe(detector, size=None, **changes):
    """The paper's recipe without its download."""
    values = load_recipe("paper", detector).model_dump() | {"pretrained": False} | changes
    values["preprocessing"]["size"] = size or values["preprocessing"]["size"]
    return Recipe.model_validate(values)


def network_for(recipe):
    torch.manual_seed(0)
    return build_network(recipe.architecture, recipe.preprocessing)


def fit_last_layer(network, size):
    """Makes a random network tell red from blue, so that its scores spread out and a mix-up shows."""
    squares = torch.tensor(np.stack([photo(seed, (size, size), 100 * (seed % 2) - 50) for seed in range(12)]))
    last, features = network.head[-1], []
    with torch.no_grad(), last.register_forward_pre_hook(lambda _, inputs: features.append(inputs[0])):
        network.eval()(squares)
        blue, red = features[0][::2].mean(0), features[0][1::2].mean(0)
        last.weight.zero_()[-1] = 3 * (red - blue) / (red - blue).square().sum()
        last.bias.zero_()[-1] = -last.weight[-1] @ (red + blue) / 2


def write_bundle(folder, detectors=DETECTORS, size=None):
    for detector in detectors:
        recipe = paper_recipe(detector, size)
        network = network_for(recipe)
        fit_last_layer(network, recipe.preprocessing.size)
        weights = safetensors.torch.save(weights_of(network))
        card = Card(
            detector=detector,
            architecture=recipe.architecture,
            preprocessing=recipe.preprocessing,
            weights=describe_weights(detector, weights),
        )
        save_model(str(folder), card, weights)
    return folder
