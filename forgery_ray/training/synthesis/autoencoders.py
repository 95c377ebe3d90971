"""A photograph's patch, and the same patch after a diffusion model's autoencoder.

The two differ in nothing but the generator's traces, so a network cannot tell them apart by subject.
"""

import functools
import hashlib
import io
from contextlib import suppress
from typing import Any

import numpy as np
import platformdirs
from PIL import Image

from forgery_ray import storage
from forgery_ray.images.picture import Pixels

PATCH = 128
# Stable Diffusion 1's sharper decoder stands three times, because it is the closest to most generated images.
AUTOENCODERS = (*["stabilityai/sd-vae-ft-ema"] * 3, "stabilityai/sdxl-vae", "stabilityai/sd-vae-ft-mse")
FILTERS = (Image.Resampling.LANCZOS, Image.Resampling.BICUBIC, Image.Resampling.BOX)


def patch_and_reconstruction(photo: Pixels, share: float) -> tuple[Pixels, Pixels] | None:
    """For `share` of all photographs. Each always gives the same patch, so the slow part can be cached."""
    rng = np.random.default_rng([*photo.shape, int(photo[::16, ::16].sum())])
    height, width = photo.shape[:2]
    shorter = min(height, width)
    if rng.random() >= share or shorter < PATCH:
        return None
    # Most are shrunk, which clears the photograph's JPEG traces as an autoencoder would.
    most = min(shorter / PATCH, max(2.5, shorter / 400))
    side = int(PATCH * (1.0 if rng.random() < 0.25 else rng.uniform(min(1.3, most), most)))
    corners = rng.integers(0, [height - side + 1, width - side + 1], (2, 2))
    region = max((photo[top : top + side, left : left + side] for top, left in corners), key=np.std)
    patch = np.asarray(Image.fromarray(region).resize((PATCH, PATCH), FILTERS[rng.choice(len(FILTERS))]))
    return patch, _cached_reconstruction(patch, AUTOENCODERS[rng.choice(len(AUTOENCODERS))])


def _cached_reconstruction(patch: Pixels, autoencoder: str) -> Pixels:
    key = hashlib.sha256(autoencoder.encode() + patch.tobytes()).hexdigest()
    cached = platformdirs.user_cache_path("forgery-ray") / "reconstructions" / f"{key}.npy"
    with suppress(OSError):
        return np.load(cached)
    reconstruction, content = _reconstruction(patch, autoencoder), io.BytesIO()
    np.save(content, reconstruction)
    with suppress(storage.StorageError):
        storage.write_bytes(str(cached), content.getvalue())
    return reconstruction


def _reconstruction(patch: Pixels, autoencoder: str) -> Pixels:
    import torch

    network = _network(autoencoder)
    images = torch.tensor(patch)[None].permute(0, 3, 1, 2) / 127.5 - 1
    with torch.inference_mode():
        decoded = network.decode(network.encode(images.to(network.dtype)).latent_dist.mode()).sample.float()
    return ((decoded[0].permute(1, 2, 0) + 1) * 127.5).round().clamp(0, 255).byte().contiguous().numpy()


@functools.cache
def _network(name: str) -> Any:
    import torch
    from diffusers import AutoencoderKL

    from forgery_ray.detectors.torch_runtime import fastest_dtype

    dtype = fastest_dtype(torch.device("cpu"))
    network: Any = AutoencoderKL.from_pretrained(name, torch_dtype=dtype, use_safetensors=True)
    return network.eval().to(memory_format=torch.channels_last)
