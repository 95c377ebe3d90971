"""The matches found in photographs with and without a copied region, and which of them are the copy."""

import math
import string
from collections.abc import Iterable, Iterator
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator

from forgery_ray.detectors.copy_move import WORKING_PIXELS, find_matches
from forgery_ray.detectors.match_evidence import Match
from forgery_ray.detectors.match_proposals import Warp
from forgery_ray.detectors.tiles import SMALLEST_SIDE
from forgery_ray.images.picture import Picture, Pixels
from forgery_ray.training.recipe import Recipe
from forgery_ray.training.synthesis import outlines, processing
from forgery_ray.training.synthesis.processing import log_uniform

FORGED_SHARE = 0.6  # A forged picture's other matches are honest, so it teaches both classes.
FRAME_PIXELS = 70_000, 450_000
LONGEST_SIDE = WORKING_PIXELS // SMALLEST_SIDE  # Of any frame that the detector judges.
FOUND, MISSED = 2.5, 8  # Pixels between a match and the truth. One in between teaches nothing.


class Copy(NamedTuple):
    """`warp` takes the places in `mask` back to where they were copied from."""

    warp: Warp
    mask: Pixels


def copy_move_samples(
    images: Iterable[tuple[Picture, bool]], recipe: Recipe, rng: Generator, is_training: bool
) -> Iterator[tuple[np.ndarray, float]]:
    """Each picture is staged `per_image` times, and each match in a staging is a sample."""
    for picture, is_forged in images:
        photo = picture.shrunk(WORKING_PIXELS)[:LONGEST_SIDE, :LONGEST_SIDE]
        if is_forged:  # Nothing says where its copy is, so take the match whose grain agrees best.
            matches = find_matches(processing.zoomed(photo, 1, rng, SMALLEST_SIDE))
            best = max(matches, key=lambda match: match.evidence.peak_grain_correlation)
            yield from [(np.array(best.evidence, np.float32), 1.0)] * recipe.samples.per_image
            continue
        for _ in range(recipe.samples.per_image):
            pixels, copy = staged(photo, rng.random() < FORGED_SHARE, rng)
            found = [(match, miss(match, copy)) for match in find_matches(pixels)]
            clear = [(match, error) for match, error in found if not FOUND < error < MISSED]
            for match, error in clear or found:
                yield np.array(match.evidence, np.float32), float(error < MISSED)


def staged(photo: Pixels, is_forged: bool, rng: Generator) -> tuple[Pixels, Copy | None]:
    """The photograph as it would be posted, perhaps with a copy in it, perhaps with an honest repetition."""
    pixels, copy = _opened(photo, rng), None
    if rng.random() < 0.08:
        pixels = _tiled(pixels, rng)
    if rng.random() < 0.1:
        pixels = _with_look_alike(pixels, rng)
    if rng.random() < 0.12:
        pixels = _lettered(pixels, rng)
    if is_forged:
        pixels, copy = _with_copy(pixels, rng)
    if rng.random() < 0.08:
        pixels = processing.captioned(pixels, rng)
    if rng.random() < 0.1:
        pixels = processing.developed(pixels, rng)
    if rng.random() < 0.15:
        pixels, copy = _rescaled(pixels, copy, rng)
    for chance in (0.85, 0.2):
        if rng.random() < chance:
            pixels = processing.compressed(pixels, rng, lowest=60)
    return np.ascontiguousarray(pixels), copy


def miss(match: Match, copy: Copy | None) -> float:
    """How many pixels the match is from the truth, whichever way it points."""
    if copy is None:
        return math.inf
    height, width = copy.mask.shape
    ends = match.region, match.warp(match.region)
    errors = [math.inf]
    for here, there in (ends, ends[::-1]):
        rows, columns = here.imag.clip(0, height - 1).astype(int), here.real.clip(0, width - 1).astype(int)
        if (is_inside := copy.mask[rows, columns] > 0).any():
            error = float(np.median(np.abs(copy.warp(here) - there)[is_inside]))
            errors.append(error if is_inside.mean() > 0.3 else error + FOUND)
    return min(errors)


def _opened(photo: Pixels, rng: Generator) -> Pixels:
    """Sometimes a crop and sometimes a smaller copy, so that both fine and coarse grain are learnt."""
    zoom = min(math.sqrt(log_uniform(rng, *FRAME_PIXELS) / photo[..., 0].size), 1)
    if rng.random() < 0.4:
        size = (
            np.maximum(np.multiply(photo.shape[:2], zoom), SMALLEST_SIDE).astype(int).clip(1, photo.shape[:2])
        )
        top, left = rng.integers(0, photo.shape[:2] - size + 1)
        photo, zoom = np.ascontiguousarray(photo[top : top + size[0], left : left + size[1]]), 1
    pixels = processing.zoomed(photo, zoom, rng, SMALLEST_SIDE)
    if rng.random() < 0.3:
        pixels = processing.developed(pixels, rng)
    return processing.compressed(pixels, rng, lowest=70) if zoom < 1 and rng.random() < 0.5 else pixels


def _rescaled(pixels: Pixels, copy: Copy | None, rng: Generator) -> tuple[Pixels, Copy | None]:
    zoom = max(rng.uniform(0.65, 1.1), SMALLEST_SIDE / min(pixels.shape[:2]))
    pixels = processing.zoomed(pixels, zoom, rng, SMALLEST_SIDE)
    if copy is None:
        return pixels, None
    mask = np.asarray(cv2.resize(copy.mask, pixels.shape[1::-1], interpolation=cv2.INTER_NEAREST), np.uint8)
    return pixels, Copy(copy.warp._replace(shift=copy.warp.shift * zoom), mask)


def _with_copy(pixels: Pixels, rng: Generator) -> tuple[Pixels, Copy]:
    turn, skew = 1 + 0j, 0j
    if rng.random() < 0.55:
        if rng.random() < 0.7:
            turn *= math.exp(np.clip(rng.normal(0, 0.25), -0.65, 0.65))
        if rng.random() < 0.5:
            turn *= np.exp(1j * rng.normal(0, rng.choice([0.1, 0.5, 2], p=[0.4, 0.45, 0.15])))
        if rng.random() < 0.35:
            skew = turn * complex(rng.normal(0, 0.06), rng.normal(0, 0.015))
    moved, copy = _moved(pixels, turn, skew, rng.random() < 0.3, rng)
    if rng.random() < 0.22:
        moved = _relit(moved, rng)
    alpha = outlines.feathered(copy.mask, rng, soft=rng.random() < 0.2)
    return outlines.blended(pixels, moved, alpha), copy


def _with_look_alike(pixels: Pixels, rng: Generator) -> Pixels:
    """A second object of the same make: its shape a little different, with its own grain and light."""
    turn = complex(np.exp(complex(*rng.normal(0, 0.04, 2))))
    moved, copy = _moved(pixels, turn, 0j, rng.random() < 0.3, rng)
    height, width = copy.mask.shape
    bends = rng.normal(0, rng.uniform(0.9, 1.6), (height // 10, width // 10, 2)).astype(np.float32)
    places = cv2.resize(bends, (width, height)) + np.indices((width, height), np.float32).T
    bent = cv2.remap(processing.blurred(moved, 0.7), places[..., 0], places[..., 1], cv2.INTER_LINEAR)
    alike = processing.noisy(_relit(np.asarray(bent), rng), rng)
    return outlines.blended(pixels, alike, outlines.feathered(copy.mask, rng, soft=True))


def _moved(
    pixels: Pixels, turn: complex, skew: complex, is_mirrored: bool, rng: Generator
) -> tuple[Pixels, Copy]:
    """The whole picture, warped so that a selection lands somewhere else."""
    height, width = pixels.shape[:2]
    radius = min(height, width) * log_uniform(rng, 0.06, 0.28)
    # Editors mostly copy things, and less often a patch of background.
    edges = cv2.min(
        cv2.absdiff(pixels, cv2.blur(pixels, (5, 5)))[..., 1], np.full((height, width), 10, np.uint8)
    )
    choices = (outlines.selection(pixels, radius, rng) for _ in range(rng.integers(1, 4)))
    source = max(choices, key=lambda mask: cv2.mean(edges, mask)[0])
    left, top, across, down = cv2.boundingRect(source)
    start = np.array(complex(left + across // 2, top + down // 2))
    ends = (rng.uniform(0.1, 0.9, (12, 2)) * (width, height)).round().view(complex)[:, 0]
    if rng.random() < 0.3:  # Things stand on the same ground as their copies.
        ends = ends.real + 1j * (start.imag + round(rng.normal(0, rng.choice([1, 10]))))
    end = ends[(np.abs(ends - start) > 1.6 * radius).argmax()]
    forward = Warp(-skew, -turn, 0) if is_mirrored else Warp(turn, skew, 0)
    forward = forward._replace(shift=complex(end - forward(start)))
    flags = cv2.INTER_CUBIC if rng.random() < 0.6 else cv2.INTER_LINEAR
    moved = cv2.warpAffine(pixels, forward.matrix(), (width, height), None, flags, cv2.BORDER_REPLICATE)
    mask = cv2.warpAffine(source, forward.matrix(), (width, height), None, cv2.INTER_NEAREST)
    return np.asarray(moved), Copy(forward.inverse(), np.asarray(mask))


def _relit(pixels: Pixels, rng: Generator) -> Pixels:
    gains = log_uniform(rng, 0.75, 1.3) * rng.normal(1, 0.02, 3)
    return np.asarray(cv2.transform(pixels, np.column_stack([np.diag(gains), np.full(3, rng.normal(0, 8))])))


def _tiled(pixels: Pixels, rng: Generator) -> Pixels:
    """A wall of one repeated motif, seen at a slight angle."""
    height, width = pixels.shape[:2]
    side = int(rng.integers(12, min(height, width) // 4))
    motif = processing.random_crop(pixels, side, side, rng)
    slant = rng.normal(0, 1, (3, 3)) * [[0.1, 0.1, 0], [0.1, 0.1, 0], [3e-4, 3e-4, 0]]
    view = np.eye(3) + slant * rng.integers(2)
    wall = np.asarray(cv2.warpPerspective(motif, view, (width, height), borderMode=cv2.BORDER_WRAP), np.uint8)
    mask = outlines.selection(pixels, min(height, width) * rng.uniform(0.35, 0.6), rng)
    return outlines.blended(pixels, processing.noisy(wall, rng), outlines.feathered(mask, rng))


def _lettered(pixels: Pixels, rng: Generator) -> Pixels:
    """A caption, a sign or a watermark, in which letters and whole words recur exactly."""
    height, width = pixels.shape[:2]
    letters, board = np.zeros((2, height, width), np.uint8)
    words = ["".join(rng.choice(list(string.ascii_letters), rng.integers(1, 7))) for _ in range(6)]
    font, scale, weight = int(rng.integers(8)), log_uniform(rng, 0.4, 2.5), int(rng.integers(1, 4))
    top, spacing, lines = int(rng.integers(height - 40)), round(34 * scale), int(rng.integers(1, 5))
    board[top : top + lines * spacing + spacing // 3] = rng.integers(2)
    for line in range(1, lines + 1):
        origin = int(rng.integers(width // 3)), top + line * spacing
        cv2.putText(letters, " ".join(rng.choice(words, 4)), origin, font, scale, 255, weight, cv2.LINE_AA)
    slant = np.eye(2, 3) + rng.normal(0, 0.1, (2, 3)) * rng.integers(2)
    ink = np.array([(255, 255, 255), (0, 0, 0), rng.integers(0, 256, 3)][rng.integers(3)])
    opacity = min(rng.uniform(0.4, 2), 1)
    for colour, cover in ((255 - ink, board.astype(np.float32)), (ink, letters / np.float32(255))):
        alpha = cv2.warpAffine(cover, slant, (width, height))[..., None] * opacity
        pixels = outlines.blended(pixels, colour, alpha)
    return pixels
