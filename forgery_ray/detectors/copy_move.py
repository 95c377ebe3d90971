"""Finds a region that appears twice in the frame, however it was turned, scaled or mirrored."""

import math
from dataclasses import dataclass

import numpy as np

from forgery_ray.detectors.base import Box, Detector, Finding, Logits, Views
from forgery_ray.detectors.keypoints import find_keypoints
from forgery_ray.detectors.match_alignment import is_plausible
from forgery_ray.detectors.match_evidence import Match, Scene, measured
from forgery_ray.detectors.match_proposals import grain_proposals, keypoint_proposals
from forgery_ray.detectors.tiles import can_judge
from forgery_ray.images.picture import Picture, Pixels

WORKING_PIXELS = 640_000
KEYPOINTS_PER_SIDE = 7  # Matching takes their square, so its time follows the picture's area.
KEYPOINT_PROPOSALS = 6
CHANCE_PEAK = 5.5  # Standard deviations. Grain agrees this well somewhere in any picture.


@dataclass(frozen=True, kw_only=True)
class Candidates(Views):
    """One row of evidence for each match, and the two places that it joins."""

    pairs: tuple[tuple[Box, Box], ...]


class CopyMoveDetector(Detector[Candidates]):
    cpu_batch, has_map = 8, False

    def look(self, picture: Picture) -> Candidates | None:
        pixels = picture.shrunk(WORKING_PIXELS)
        if not can_judge(pixels):
            return None
        matches = find_matches(pixels)
        zoom = picture.width / pixels.shape[1], picture.height / pixels.shape[0]
        frame = picture.width, picture.height
        return Candidates(
            inputs=np.array([match.evidence for match in matches], np.float32),
            pairs=tuple(
                (_box(match.region, zoom, frame), _box(match.warp(match.region), zoom, frame))
                for match in matches
            ),
        )

    def conclude(self, views: Candidates, logits: Logits) -> Finding:
        best = int(logits.argmax())
        pair = views.pairs[best]
        return Finding(float(logits[best]), regions=pair if logits[best] > 0 else (), likeliest=pair)


def find_matches(pixels: Pixels) -> list[Match]:
    """The likeliest duplicates, measured. There are always some, however poor."""
    scene = Scene(pixels)
    keypoints = find_keypoints(scene.grey, round(KEYPOINTS_PER_SIDE * math.sqrt(scene.grey.size)))
    proposals = [*keypoint_proposals(keypoints, KEYPOINT_PROPOSALS), *grain_proposals(scene.grey)]
    votes = sum(proposal.votes for proposal in proposals)
    plausible = [each for each in proposals if is_plausible(each.warp)]
    promising = [each for each in plausible if each.votes or each.grain_peak > CHANCE_PEAK]
    return [measured(scene, each, votes - each.votes) for each in promising or plausible]


def _box(places: np.ndarray, zoom: tuple[float, float], frame: tuple[int, int]) -> Box:
    edges = [places.real.min(), places.imag.min(), places.real.max() + 1, places.imag.max() + 1]
    left, top, right, bottom = np.multiply(edges, zoom * 2).round().clip(0, frame * 2)
    return int(left), int(top), int(right), int(bottom)
