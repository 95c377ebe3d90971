"""Guesses at where a picture repeats itself: from keypoints that agree, and from its own grain."""

from collections.abc import Iterator
from typing import NamedTuple, Self

import cv2
import numpy as np

from forgery_ray.detectors.keypoints import IDENTICAL, Grey, Keypoints

NEAREST = 16  # Pixels. Anything closer resembles itself anyway.
ROWS_AT_ONCE = 96  # Keeps the table of similarities in the processor's cache.
MOST_MATCHES = 900
UNRELATED = 0.35  # How far a descriptor is from the nearest that has nothing to do with it.
NEIGHBOURHOOD = 30
FRAME_TOLERANCE = 0.42
GRAIN_WINDOW = 25


class Warp(NamedTuple):
    """An affine map of complex places."""

    direct: complex
    mirrored: complex
    shift: complex

    def __call__(self, places: np.ndarray) -> np.ndarray:
        return self.direct * places + self.mirrored * places.conj() + self.shift

    @property
    def determinant(self) -> float:
        return abs(self.direct) ** 2 - abs(self.mirrored) ** 2

    def inverse(self) -> Self:
        direct, mirrored = self.direct.conjugate() / self.determinant, -self.mirrored / self.determinant
        return type(self)(direct, mirrored, -direct * self.shift - mirrored * self.shift.conjugate())

    def matrix(self, origin: complex = 0) -> np.ndarray:
        """As OpenCV takes it, for places counted from `origin`."""
        direct, mirrored, _ = self
        columns = np.array([direct + mirrored, 1j * (direct - mirrored), self(np.array(origin))])
        return np.stack([columns.real, columns.imag])


class Proposal(NamedTuple):
    """`warp` takes the `anchors` to their look-alikes."""

    warp: Warp
    anchors: np.ndarray
    votes: int = 0  # Keypoint matches that agree.
    rival_votes: int = 0  # Matches from the same area that point elsewhere.
    grain_peak: float = 0  # In standard deviations.


class _Matches(NamedTuple):
    starts: np.ndarray
    ends: np.ndarray
    turns: np.ndarray
    is_mirrored: np.ndarray
    weights: np.ndarray


def keypoint_proposals(keypoints: Keypoints, most: int) -> Iterator[Proposal]:
    if len(keypoints.places) < 2:
        return
    matches = _best_matches(keypoints)
    count = len(matches.starts) // 2
    seeds, backers = _agreeing(matches, count)
    is_free = np.ones(2 * count, bool)
    for _ in range(most):
        backing = np.bincount(seeds, (matches.weights * is_free)[backers], count) * is_free[:count]
        if not backing.any():
            return
        seed = int(backing.argmax())
        group = backers[seeds == seed]
        warp, anchors = _fitted(matches, seed, group), matches.starts[group]
        away = np.abs(matches.starts - anchors.mean())
        agrees = np.abs(warp(matches.starts) - matches.ends) < 3 + 0.06 * away
        agrees[group] = True
        is_free &= ~(agrees | np.roll(agrees, count))
        rivals = ~agrees & (away < anchors.std() + NEAREST)
        yield Proposal(warp, anchors, int(agrees.sum()), int(rivals.sum()))


def grain_proposals(grey: Grey) -> Iterator[Proposal]:
    """The best plain shift and the best mirrored one. They need no keypoints, so they reach smooth areas."""
    grain = grey - cv2.GaussianBlur(grey, (5, 5), 1.0)
    grain /= np.sqrt(cv2.blur(grain * grain, (5, 5)) + 0.1)
    height, width = map(cv2.getOptimalDFTSize, grey.shape)
    grain = np.pad(grain, ((0, height - grey.shape[0]), (0, width - grey.shape[1])))
    spectrum = cv2.dft(grain)
    for is_mirrored in (False, True):
        other = np.asarray(cv2.flip(grain, 1)) if is_mirrored else grain
        product = cv2.mulSpectrums(spectrum, cv2.dft(other) if is_mirrored else spectrum, 0, conjB=True)
        agreement = cv2.idft(product, flags=cv2.DFT_REAL_OUTPUT)
        # A straight edge makes a ridge, and only a copy makes a point.
        agreement -= np.maximum(cv2.blur(agreement, (7, 1)), cv2.blur(agreement, (1, 7)))
        if not is_mirrored:
            near = np.arange(-NEAREST, NEAREST + 1)
            agreement[np.ix_(near, near)] = 0
        _, peak, _, (across, down) = cv2.minMaxLoc(agreement)
        local = cv2.blur(grain * np.roll(other, (down, across), (0, 1)), (GRAIN_WINDOW, GRAIN_WINDOW))
        x, y = cv2.minMaxLoc(local[: grey.shape[0], : grey.shape[1]])[3]
        end_x, end_y = (x - across) % width, (y - down) % height
        if is_mirrored:
            warp = Warp(0, -1, complex(width - 1 - end_x + x, end_y - y))
        else:
            warp = Warp(1, 0, complex(end_x - x, end_y - y))
        yield Proposal(warp, np.array([complex(x, y)]), grain_peak=peak / (float(agreement.std()) + 1e-6))


def _best_matches(keypoints: Keypoints) -> _Matches:
    """Each keypoint's best match further down the picture, and then the same matches backwards."""
    places, frames, even, odd = keypoints
    x, y = places.real.copy(), places.imag.copy()
    partners, gaps = np.empty(len(places), int), np.empty((2, len(places)))
    for first in range(0, len(places), ROWS_AT_ONCE):
        rows = slice(first, first + ROWS_AT_ONCE)
        table = odd[rows] @ odd[first:].T
        np.abs(table, out=table)
        table += even[rows] @ even[first:].T
        band = slice(first, np.searchsorted(y, y[rows][-1] + NEAREST))
        is_near = (np.abs(x[rows, None] - x[band]) < NEAREST) & (y[band] - y[rows, None] < NEAREST)
        table[:, : is_near.shape[1]][is_near] = -1
        square = table[:, : len(table)]
        square[np.tri(len(table), dtype=bool)] = -1
        best = np.arange(len(table)), table.argmax(1)
        partners[rows], gaps[0, rows] = first + best[1], IDENTICAL - table[best]
        table[best] = -1
        gaps[1, rows] = IDENTICAL - table.max(1)
    # A match counts by how far it beats the runner-up: a corner or a tile has many as good.
    doubts = (gaps[0] + 0.005) / (gaps[1].clip(0, UNRELATED) + 0.005)
    kept = np.argsort(doubts, kind="stable")[: min(MOST_MATCHES, int((gaps[0] < IDENTICAL).sum()))]
    starts, ends = np.concatenate([kept, partners[kept]]), np.concatenate([partners[kept], kept])
    is_mirrored = (odd[starts] * odd[ends]).sum(1) < 0
    turns = frames[ends] / np.where(is_mirrored, frames[starts].conj(), frames[starts])
    weights = (doubts[kept] + 0.08) ** -0.9
    return _Matches(places[starts], places[ends], turns, is_mirrored, np.tile(weights, 2))


def _agreeing(matches: _Matches, count: int) -> tuple[np.ndarray, np.ndarray]:
    """Pairs of nearby matches that one warp explains. Every match agrees with itself."""
    starts, ends, turns, is_mirrored, _ = matches
    # One product finds the few pairs worth testing: near at both ends, and turned alike.
    keys = np.stack([starts, ends, NEIGHBOURHOOD * (turns / np.abs(turns) + 4 * is_mirrored)], 1)
    keys = keys.astype(np.complex64).view(np.float32)
    halves = np.square(keys).sum(1, keepdims=True) / 2
    left, right = np.hstack([keys, np.ones_like(halves)]), np.hstack([keys, -halves])
    is_close = np.empty((count, len(keys)), bool)
    for first in range(0, count, ROWS_AT_ONCE):
        rows = slice(first, min(first + ROWS_AT_ONCE, count))
        is_close[rows] = left[rows] @ right.T > halves[rows] - NEIGHBOURHOOD**2
    seeds, backers = np.divmod(np.flatnonzero(is_close), max(len(keys), 1))
    steps = starts[backers] - starts[seeds]
    expected = turns[seeds] * np.where(is_mirrored[seeds], steps.conj(), steps)
    agrees = np.abs(ends[backers] - ends[seeds] - expected) < 1.5 + 0.18 * np.abs(expected)
    agrees &= np.abs(turns[backers] / turns[seeds] - 1) < FRAME_TOLERANCE
    agrees &= (np.abs(steps) > 3) | (seeds == backers)  # One blob at two scales is one witness.
    return seeds[agrees], backers[agrees]


def _fitted(matches: _Matches, seed: int, group: np.ndarray) -> Warp:
    """Least squares, leaning on the matches' own turns where they are too few to settle it."""
    starts, ends, is_mirrored = matches.starts[group], matches.ends[group], matches.is_mirrored[seed]
    starts = starts.conj() if is_mirrored else starts
    basis = np.stack([starts - starts.mean(), (starts - starts.mean()).conj()], 1)
    prior, lean = np.array([matches.turns[group].mean(), 0]), np.diag([60.0, 200.0])
    turn, skew = np.linalg.solve(
        basis.conj().T @ basis + lean, basis.conj().T @ (ends - ends.mean()) + lean @ prior
    ).tolist()
    shift = complex(ends.mean() - turn * starts.mean() - skew * starts.mean().conj())
    return Warp(skew, turn, shift) if is_mirrored else Warp(turn, skew, shift)
