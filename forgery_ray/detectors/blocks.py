"""The 8 px grid that JPEG and most generators work on."""

import numpy as np
from numpy.typing import NDArray

BLOCK = 8
Floats = NDArray[np.float32]

_WAVES = np.cos(np.pi * np.arange(BLOCK)[:, None] * (np.arange(BLOCK) + 0.5) / BLOCK)
_WAVES /= np.linalg.norm(_WAVES, axis=1, keepdims=True)
COSINES: Floats = np.kron(_WAVES, _WAVES).astype(np.float32)  # One row for each of JPEG's frequencies.


def blocks_of(plane: np.ndarray) -> Floats:
    """The whole blocks of a plane, shaped (rows, columns, 64)."""
    rows, columns = plane.shape[0] // BLOCK, plane.shape[1] // BLOCK
    whole = plane[: rows * BLOCK, : columns * BLOCK].reshape(rows, BLOCK, columns, BLOCK)
    return whole.swapaxes(1, 2).astype(np.float32, order="C").reshape(rows, columns, BLOCK**2)
