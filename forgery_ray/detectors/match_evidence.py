"""Measures a match on the pixels. A copy shares its source's grain; a look-alike shares only its shape."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from forgery_ray.detectors.keypoints import Grey, sampled
from forgery_ray.detectors.match_alignment import aligned, band_passed, slopes_at
from forgery_ray.detectors.match_proposals import NEAREST, Proposal, Warp
from forgery_ray.images.picture import Pixels

REACH = 60  # Pixels measured on each side of a match. More would add time, and little certainty.
ALIKE, SAME = 0.6, 0.88  # Local correlations.
QUANTISATION = 0.15  # Variance, in grey levels, that rounding alone explains.
SEAM = 4.5  # Pixels at a region's edge, where a copy is mixed with its new background.
SMALLEST_AREA = 200  # Below this a match is not worth aligning again.
MOST_POINTS = 800

_PATCH = (np.arange(-6, 7, 1.5) + 1j * np.arange(-6, 7, 1.5)[:, None]).ravel()
_WINDOW = (np.arange(2 * REACH) + 1j * np.arange(2 * REACH)[:, None]).astype(np.complex64)
_NUDGES = 3 * np.exp(1j * np.pi * np.arange(6) / 6)[:, None]


class Evidence(NamedTuple):
    """What the network sees. Each is scaled to about -1 to 1, and correlations are stretched near 1."""

    area: float
    same_area: float
    thickness: float
    overflow: float  # How much of the region runs on beyond what was measured.
    correlation: float
    quiet_correlation: float  # Away from edges, where only texture and noise are left to agree.
    grain_correlation: float
    quiet_grain_correlation: float
    peak_correlation: float
    peak_grain_correlation: float
    surrounding_correlation: float
    nudged_correlation: float  # High along a straight edge, which matches itself anywhere.
    repeated_correlation: float  # High where the same step leads to a third instance.
    midway_correlation: float  # High where the likeness carries on between the two, as across a facade.
    squareness: float  # Made things have edges at right angles, and come in identical sets.
    contrast: float
    quiet_contrast: float
    quiet_grain: float
    error: float
    quiet_error: float
    surrounding_error: float
    flatness: float  # Lettering and graphics have areas of one value.
    extremeness: float
    two_toned: float
    colourfulness: float  # What a mixture of one ink and one paper cannot explain.
    coarse_correlation: float
    shading_error: float
    gain: float
    brightness_change: float
    colour_change: float
    distance: float
    closest_approach: float  # A symmetric object reaches its own axis.
    is_mirrored: float
    symmetry: float
    scaling: float
    skew: float
    tilt: float
    is_upside_down: float
    off_grid: float  # A plain paste moves by whole pixels.
    is_level: float  # Lettering, windows and tiles repeat along rows and columns.
    votes: float
    rival_votes: float
    other_votes: float  # High in a picture that is full of repetition.
    grain_peak: float


class Match(NamedTuple):
    warp: Warp
    region: np.ndarray  # Places that `warp` takes to their counterparts.
    evidence: Evidence


class Scene:
    """The versions of a picture that every measurement shares."""

    def __init__(self, pixels: Pixels) -> None:
        self.pixels = pixels
        self.grey: Grey = np.asarray(cv2.cvtColor(pixels, cv2.COLOR_RGB2GRAY), np.float32)
        self.band = band_passed(self.grey)

    def holds(self, places: np.ndarray) -> np.ndarray:
        height, width = self.grey.shape
        return (
            (places.real >= 0) & (places.real <= width - 1) & (places.imag >= 0) & (places.imag <= height - 1)
        )

    def colours(self, places: np.ndarray) -> np.ndarray:
        height, width = self.grey.shape
        rows, columns = places.imag.round().clip(0, height - 1), places.real.round().clip(0, width - 1)
        return self.pixels[rows.astype(int), columns.astype(int)].astype(np.float32)


class _Overlay:
    """A window of the picture, its counterpart laid over it, and the region in which they agree."""

    def __init__(self, scene: Scene, warp: Warp, anchors: np.ndarray) -> None:
        height, width = scene.grey.shape
        centre = anchors[np.abs(anchors - anchors.mean()).argmin()]
        left = int(np.clip(centre.real - REACH, 0, width - 2 * REACH))
        top = int(np.clip(centre.imag - REACH, 0, height - 2 * REACH))
        self.origin, size = complex(left, top), (2 * REACH, 2 * REACH)
        self.own = scene.grey[top : top + 2 * REACH, left : left + 2 * REACH]
        matrix, flags = warp.matrix(self.origin), cv2.WARP_INVERSE_MAP | cv2.INTER_CUBIC
        self.other = cv2.warpAffine(scene.grey, matrix, size, None, flags, cv2.BORDER_REPLICATE)
        places = _WINDOW + self.origin
        counterparts = warp(places)
        self.is_valid = scene.holds(counterparts) & (np.abs(counterparts - places) > NEAREST / 2)
        self.details = _high_passed(self.own, 7), _high_passed(self.other, 7)
        self.agreement = cv2.blur(_local_correlation(*self.details), (5, 5)) * self.is_valid
        self.mask = self._region(centre - self.origin)
        depths = cv2.distanceTransform(self.mask.view(np.uint8), cv2.DIST_L2, 3)
        self.depth = min(float(depths.max()), REACH)
        self.core = depths >= min(SEAM, 0.6 * self.depth)
        self.region, self.core_places = places[self.mask], places[self.core]

    def _region(self, centre: complex) -> np.ndarray:
        is_near = np.abs(_WINDOW - np.complex64(centre)) < NEAREST
        best = np.where(is_near, self.agreement, -1).argmax()
        _, parts = cv2.connectedComponents((self.agreement > ALIKE).view(np.uint8), connectivity=4)
        return (
            np.asarray(parts == parts.flat[best])
            if parts.flat[best]
            else np.abs(_WINDOW - _WINDOW.flat[best]) < 3
        )


def measured(scene: Scene, proposal: Proposal, other_votes: int) -> Match:
    warp, anchors = proposal.warp, proposal.anchors
    if abs(warp.determinant) < 1:  # Compare at the smaller of the two sizes, where both have their detail.
        warp, anchors = warp.inverse(), warp(anchors)
    if proposal.votes:
        warp = aligned(scene.band, warp, (anchors[:, None] + _PATCH).ravel(), steps=5)
    overlay = _Overlay(scene, warp, anchors)
    if proposal.votes and len(overlay.region) > SMALLEST_AREA:
        warp = aligned(scene.band, warp, overlay.core_places, steps=4)
        overlay = _Overlay(scene, warp, anchors)
    places = overlay.core_places[:: len(overlay.core_places) // MOST_POINTS + 1]
    evidence = Evidence(
        **_shape(overlay),
        **_likeness(overlay),
        **_lighting(overlay),
        **_context(scene, warp, places),
        **_palette(scene.colours(overlay.region[:: len(overlay.region) // MOST_POINTS + 1])),
        **_geometry(warp, places),
        votes=math.log1p(proposal.votes) / 1.5 - 1.5,
        rival_votes=math.log1p(proposal.rival_votes) / 1.5 - 1.5,
        other_votes=math.log1p(other_votes) - 4,
        grain_peak=math.log(max(proposal.grain_peak / 4, 1)),
    )
    return Match(warp, overlay.region, evidence)


def _shape(overlay: _Overlay) -> dict[str, float]:
    mask, agreement = overlay.mask, overlay.agreement
    return {
        "area": math.log(len(overlay.region) + 50) - 7,
        "same_area": math.log(np.count_nonzero(mask & (agreement > SAME)) + 20) / 1.5 - 4,
        "thickness": 2 * math.log(overlay.depth + 2) - 5,
        "overflow": math.sqrt(np.mean([mask[0], mask[-1], mask[:, 0], mask[:, -1]])) * 2,
    }


def _likeness(overlay: _Overlay) -> dict[str, float]:
    core, mask = overlay.core, overlay.mask
    own, other = (detail[core] for detail in overlay.details)
    grains = _high_passed(overlay.own, 3), _high_passed(overlay.other, 3)
    grain_agreement = _local_correlation(*grains) * overlay.is_valid
    own_grain, other_grain = (grain[core] for grain in grains)
    activity = cv2.blur(np.square(overlay.details[0] + overlay.details[1]), (5, 5))[core]
    is_quiet = activity <= np.partition(activity, len(activity) // 3)[len(activity) // 3]
    quiet_grains = own_grain[is_quiet], other_grain[is_quiet]
    is_around = (cv2.dilate(mask.view(np.uint8), np.ones((15, 15), np.uint8)) > mask) & overlay.is_valid
    errors = np.abs(overlay.details[0] - overlay.details[1])
    error = _mean(errors[core]) + 0.2
    return {
        "correlation": 2 * _stretched(_correlation(own, other)) - 3.2,
        "quiet_correlation": 2 * _stretched(_correlation(own[is_quiet], other[is_quiet])) - 2.2,
        "grain_correlation": 2 * _stretched(_mean(grain_agreement[core])) - 1.6,
        "quiet_grain_correlation": 2 * _stretched(_correlation(*quiet_grains)) - 1.2,
        "peak_correlation": 2 * _stretched(cv2.blur(overlay.agreement, (15, 15))[mask].max()) - 3,
        "peak_grain_correlation": 2 * _stretched(cv2.blur(grain_agreement, (21, 21))[mask].max()) - 1.6,
        "surrounding_correlation": 10 * _mean(overlay.agreement[is_around]) - 1.7,
        "contrast": math.log(_power(own)) / 2 - 2.2,
        "quiet_contrast": math.log(_power(own[is_quiet])) / 2 - 1.3,
        "quiet_grain": math.log(_power(quiet_grains[0])) / 2 - 0.7,
        "error": 1.5 * math.log(error) - 1.5,
        "quiet_error": 1.5 * math.log(_mean(errors[core][is_quiet]) + 0.2) - 1,
        "surrounding_error": 1.5 * math.log((_mean(errors[is_around]) + 0.2) / error) - 1,
        "flatness": 4 * math.sqrt(_mean(np.abs(own_grain) < 0.2)) - 1.4,
    }


def _lighting(overlay: _Overlay) -> dict[str, float]:
    """Compared after a blur, which leaves out what compression and resampling change."""
    own, other = (cv2.blur(image, (5, 5))[overlay.core] for image in (overlay.own, overlay.other))
    extremeness = _mean(np.abs(overlay.own[overlay.mask] - 127.5) > 112)
    own, other = own - _mean(own), other - _mean(other)
    gain = math.sqrt(_power(own) / _power(other))
    return {
        "coarse_correlation": 2 * _stretched(_correlation(own, other)) - 4,
        "shading_error": 1.3 * math.log(_mean(np.abs(own - gain * other)) + 0.1) - 1,
        "gain": _small(math.log(gain)) - 0.5,
        "extremeness": 2 * math.sqrt(extremeness) - 0.4,
    }


def _context(scene: Scene, warp: Warp, places: np.ndarray) -> dict[str, float]:
    counterparts = warp(places)
    elsewhere = np.vstack([places, warp(counterparts), warp.inverse()(places), places + _NUDGES])
    own, *others = sampled(scene.band, elsewhere)
    between = places + (counterparts - places).mean() * np.array([[0.2], [0.35], [0.5]])
    between = between[:, ::3].ravel()
    midway = np.sign(sampled(scene.band, np.stack([between, warp(between)]))).prod(0)
    edges = slopes_at(scene.band, places)
    edges = edges[0] + 1j * edges[1]
    strengths = np.abs(edges) + 1e-3
    onward, backward, *nudged = (_correlation(own, other) for other in others)
    # Mirroring twice leads back to the start, which is no third instance.
    returns = np.abs(elsewhere[1] - places).mean() < NEAREST
    change = (scene.colours(places[::4]) - scene.colours(counterparts[::4])).mean(0)
    return {
        "nudged_correlation": 1.5 * _stretched(max(nudged)) - 1,
        "repeated_correlation": 0 if returns else 2 * _stretched(max(onward, backward, 0)),
        "midway_correlation": 4 * _mean(midway) - 1,
        "squareness": 4 * abs((edges**4 / strengths**3).sum()) / strengths.sum() - 1.5,
        "brightness_change": math.log(abs(change.mean()) + 0.3) / 1.5 - 0.7,
        "colour_change": math.log(change.std() + 0.2),
    }


def _palette(colours: np.ndarray) -> dict[str, float]:
    colours = colours - colours.mean(0)
    variances, axes = np.linalg.eigh(colours.T @ colours / len(colours))
    tones = colours @ axes[:, -1]
    is_ink = tones > (tones.min() + tones.max()) / 2
    share, gap = _mean(is_ink), _mean(tones[is_ink]) - _mean(tones[~is_ink])
    return {
        "two_toned": 3 * _stretched(share * (1 - share) * gap**2 / _power(tones)) - 2.5,
        "colourfulness": math.log((abs(variances[1]) + QUANTISATION) / _power(tones)) / 1.5 + 3,
    }


def _geometry(warp: Warp, places: np.ndarray) -> dict[str, float]:
    moves = warp(places) - places
    move, is_mirrored = complex(moves.mean()), warp.determinant < 0
    turn, skew = (-warp.mirrored, warp.direct) if is_mirrored else (warp.direct, warp.mirrored)
    centre = complex(warp(places.mean().round()))
    round_trip = float(np.abs(warp(places + moves) - places).mean())
    return {
        "distance": math.log(abs(move) + 5) - 4.3,
        "closest_approach": math.log(np.abs(moves).min() + 5) - 4,
        "is_mirrored": float(is_mirrored),
        "symmetry": 2 / (1 + round_trip / 4),
        "scaling": _small(math.log(abs(turn))),
        "skew": _small(abs(skew / turn)),
        "tilt": _small(turn.imag / abs(turn)),
        "is_upside_down": float(turn.real < 0),
        "off_grid": 4 * abs(centre - complex(round(centre.real), round(centre.imag))) - 1,
        "is_level": 2 / (1 + min(abs(move.real), abs(move.imag)) / 2),
    }


def _high_passed(image: np.ndarray, side: int) -> np.ndarray:
    return image - cv2.blur(image, (side, side))


def _local_correlation(own: np.ndarray, other: np.ndarray) -> np.ndarray:
    shared, first, second = (cv2.blur(product, (5, 5)) for product in (own * other, own * own, other * other))
    return shared / np.sqrt((first + QUANTISATION) * (second + QUANTISATION))


def _correlation(own: np.ndarray, other: np.ndarray) -> float:
    return float(own @ other) / len(own) / math.sqrt(_power(own) * _power(other))


def _power(values: np.ndarray) -> float:
    return float(values @ values) / len(values) + QUANTISATION


def _mean(values: np.ndarray) -> float:
    return float(values.sum()) / max(len(values), 1)


def _stretched(correlation: float) -> float:
    return math.atanh(0.995 * min(max(correlation, -0.5), 1))


def _small(amount: float) -> float:
    """Tells none from a little as clearly as a little from a lot."""
    return math.log(abs(amount) + 0.004) / 1.5 + 2.3
