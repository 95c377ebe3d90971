"""The `manifest` job: labels, groups and masks for a folder that holds a benchmark or class folders."""

import logging
import re
from collections import Counter
from collections.abc import Sequence
from pathlib import PurePosixPath as File

from scipy.cluster.hierarchy import DisjointSet

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.labels import AUTHENTIC, COMMON_SYNONYMS, SPLIT_NAMES, UNLABELLED, plain_name
from forgery_ray.settings import ManifestSettings
from forgery_ray.sources.layouts import COMOFOD, LAYOUTS, Found, Listing, is_mask, nearest
from forgery_ray.sources.manifests import write_manifest
from forgery_ray.sources.source import Synonyms, class_of

log = logging.getLogger(__name__)

IMAGE_SUFFIX = re.compile(r"\.(jpe?g|png|webp|avif|hei[cf]|tiff?|gif|bmp|mpo)", re.IGNORECASE)


def make_manifest(settings: ManifestSettings) -> Counter[str]:
    """Returns the number of images with each label."""
    if not settings.file.lower().endswith(".csv"):
        raise UsageError(f"The manifest is a CSV file, so {settings.file} must end in .csv.")
    with storage.as_usage_error():
        if storage.is_file(settings.file) and not settings.overwrite:
            raise UsageError(f"{settings.file} exists; pass --overwrite to replace it.")
        parent, _, name = settings.folder.rstrip("/").rpartition("/")
        # Paths start at the folder's own name, which may say what it is.
        files = _listing([uri[len(parent) + 1 :] for uri in storage.walk(settings.folder)])
        if not files.images:
            raise UsageError(f"There are no images under {settings.folder}.")
        layout, found = _recognised(files, COMMON_SYNONYMS | settings.labels)
        if not any(each.label for each in found):
            raise UsageError(
                f"{settings.folder} is not laid out as {', '.join(LAYOUTS)} or class folders; "
                "--labels gives the meaning of other folder names."
            )
        groups = _groups(found)
        items = [
            {
                "uri": storage.join(parent, str(each.file)),
                "label": each.label,
                "group": group,
                "mask": each.mask and storage.join(parent, str(each.mask)),
                "split": _split_of(each.file),
            }
            for each, group in zip(found, groups, strict=True)
        ]
        write_manifest(settings.file, items)
    log.info(
        "%s is laid out as %s, with %s masks.", name, layout, f"{sum(bool(each.mask) for each in found):,}"
    )
    _warn_of_gaps(files, found)
    return Counter(each.label or UNLABELLED for each in found)


def _warn_of_gaps(files: Listing, found: Sequence[Found]) -> None:
    unplaced = set(files.images) - {each.file for each in found}
    if left_out := [file for file in unplaced if not COMOFOD.fullmatch(file.stem)]:
        log.warning(
            "%d images fit no name of that layout and are left out, such as %s.", len(left_out), min(left_out)
        )
    if unlabelled := [each.file for each in found if not each.label]:
        log.warning(
            "%d images have no label, such as %s; name their folder with --labels.",
            len(unlabelled),
            unlabelled[0],
        )


def _split_of(file: File) -> str | None:
    return next(filter(None, (SPLIT_NAMES.get(plain_name(folder)) for folder in file.parts[1:-1])), None)


def _listing(paths: Sequence[str]) -> Listing:
    listing = Listing([], [])
    for file in map(File, sorted(paths)):
        if IMAGE_SUFFIX.fullmatch(file.suffix) and not file.name.startswith("._"):
            (listing.masks if is_mask(File(*file.parts[1:])) else listing.images).append(file)
    return listing


def _recognised(files: Listing, synonyms: Synonyms) -> tuple[str, list[Found]]:
    """A benchmark's layout must account for most of the images."""
    name, found = max(
        ((name, list(read(files))) for name, read in LAYOUTS.items()), key=lambda each: len(each[1])
    )
    name, found = (name, found) if 3 * len(found) > len(files.images) else ("class folders", [])
    masks, claimed = files.masks_by_image(), {each.file for each in found}
    for file in files.images:
        label = class_of(str(file).partition("/")[2], synonyms).get("label")
        if not claimed or (label and file not in claimed and not COMOFOD.fullmatch(file.stem)):
            found.append(
                Found(file, label, (), None if label == AUTHENTIC else nearest(masks[file.stem], file))
            )
    claims = Counter(each.mask for each in found if each.file not in claimed)
    # A mask that two images claim is neither's.
    return name, [each._replace(mask=None) if claims[each.mask] > 1 else each for each in found]


def _groups(found: Sequence[Found]) -> list[str | None]:
    scenes = DisjointSet(scene for each in found for scene in each.scenes)
    for each in found:
        for scene in each.scenes[1:]:
            scenes.merge(each.scenes[0], scene)
    return [scenes[each.scenes[0]] if each.scenes else None for each in found]
