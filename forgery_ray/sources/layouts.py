"""The published layouts of forgery benchmarks: which file is what, from its name alone."""

import re
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from pathlib import PurePosixPath as File
from typing import NamedTuple

from forgery_ray.labels import AUTHENTIC, TAMPERED, plain_name

MASK_FOLDER = re.compile(r"(.*_)?(\w*masks?|gt|ground_?truths?|annotations)(_.*)?|labels?")
MASK_AFFIX = re.compile(r"^(mask|gt)[_-]|[_.-](gt\d?|mask|edgemask(_\d)?)$", re.IGNORECASE)
CASIA_FORGERY = re.compile(r"(Sp|Tp)_[SD]_\w+?_([a-z]{3}\d+)_([a-z]{3}\d+)[_.](\d+)", re.IGNORECASE)
COLUMBIA_GREY_FOLDER = re.compile(r"(Au|Sp)-[ST]{1,2}(-[HVO])?")
COMOFOD = re.compile(r"(\d{3})_([OFBM])(_[A-Z]{2}\d)?", re.IGNORECASE)
DEFACTO_KINDS = {"splicing": "splice", "copymove": "copy_move", "inpainting": TAMPERED, "morphing": TAMPERED}


class Found(NamedTuple):
    file: File
    label: str | None
    scenes: Sequence[str] = ()  # Images that share one are one group.
    mask: File | None = None


class Listing(NamedTuple):
    images: list[File]
    masks: list[File]

    def masks_by_image(self) -> dict[str, list[File]]:
        by_stem = defaultdict(list)
        for mask in self.masks:
            by_stem[MASK_AFFIX.sub("", mask.stem)].append(mask)
        return by_stem


def is_mask(file: File) -> bool:
    """`file` is relative to the dataset's folder."""
    in_mask_folder = any(MASK_FOLDER.fullmatch(plain_name(part)) for part in file.parts[:-1])
    return in_mask_folder or bool(MASK_AFFIX.search(file.stem))


def nearest(masks: Sequence[File], image: File) -> File | None:
    """Of the masks with an image's name, the one that shares most folders with it."""
    return max(masks, key=lambda mask: len({*mask.parent.parts} & {*image.parent.parts}), default=None)


def _casia(files: Listing) -> Iterator[Found]:
    """Some forgeries are misnamed, and their masks' names are right. Those keep their last number."""
    stems, masks, renamed = {file.stem for file in files.images}, files.masks_by_image(), {}
    for stem, own in masks.items():
        if stem not in stems and (name := CASIA_FORGERY.fullmatch(stem)):
            renamed[name[4]] = name, own[0]
    for file in files.images:
        if name := re.fullmatch(r"Au_([a-z]{3})_(\d+)", file.stem, re.IGNORECASE):
            yield Found(file, AUTHENTIC, [name[1] + name[2]])
        elif name := CASIA_FORGERY.fullmatch(file.stem):
            name, mask = (
                (name, masks[file.stem][0]) if file.stem in masks else renamed.get(name[4], (name, None))
            )
            # In v2 the donors would join nearly every scene into one group.
            scenes = [name[2], name[3]] if name[1].lower() == "sp" else [name[2]]
            yield Found(file, "copy_move" if name[2] == name[3] else "splice", scenes, mask)


def _columbia(files: Listing) -> Iterator[Found]:
    masks = files.masks_by_image()
    for file in files.images:
        if name := re.fullmatch(r"((?:canon|nikon|kodak)[a-z\d]+_(?:(\d+)|[a-z\d]+))_sub_\d+", file.stem):
            yield (
                Found(file, AUTHENTIC, [name[1]])
                if name[2]
                else Found(file, "splice", (), nearest(masks[file.stem], file))
            )
        elif name := COLUMBIA_GREY_FOLDER.fullmatch(file.parent.name):
            yield Found(file, AUTHENTIC if name[1] == "Au" else "splice")


def _micc(files: Listing) -> Iterator[Found]:
    masks = files.masks_by_image()
    is_f600 = any(re.search(r"micc.?f600", str(file), re.IGNORECASE) for file in files.images[:1])
    for file in files.images:
        if name := re.fullmatch(r"(.+?)(?:_scale|_?(tamp\d+))", file.stem):
            yield Found(
                file, "copy_move" if name[2] else AUTHENTIC, [name[1]], nearest(masks[file.stem], file)
            )
        elif is_f600:  # Its forgeries are the images that have a mask.
            mask, scene = nearest(masks[file.stem], file), re.sub(r"(_r\d+)?(_s\d+)?$", "", file.stem)
            yield Found(file, "copy_move" if mask else AUTHENTIC, [scene], mask)


def _comofod(files: Listing) -> Iterator[Found]:
    named = [(file, name) for file in files.images if (name := COMOFOD.fullmatch(file.stem))]
    masks = Listing(
        [], [*files.masks, *(file for file, name in named if name[2].upper() == "B")]
    ).masks_by_image()
    for file, name in named:
        if name[2].upper() == "O":
            yield Found(file, AUTHENTIC, [name[1]])
        elif name[2].upper() == "F":
            yield Found(file, "copy_move", [name[1]], nearest(masks[f"{name[1]}_B"], file))


def _coverage(files: Listing) -> Iterator[Found]:
    masks = files.masks_by_image()
    found = [
        Found(file, "copy_move", [name[1]], nearest(masks[f"{name[1]}forged"], file))
        if name[2]
        else Found(file, AUTHENTIC, [name[1]])
        for file in files.images
        if (name := re.fullmatch(r"(\d+)(t)?", file.stem))
    ]
    return iter(found if 3 * sum(each.label != AUTHENTIC for each in found) > len(found) else [])


def _defacto(files: Listing) -> Iterator[Found]:
    """Its authentic images are COCO's, which a user puts beside it."""

    def part(file: File) -> tuple[str, str] | None:
        names = (
            re.fullmatch(rf".*?({'|'.join(DEFACTO_KINDS)})(.*)_(?:img|annotations)", p) for p in file.parts
        )
        return next(((name[1], name[2]) for name in names if name), None)

    masks = {(part(mask), mask.stem): mask for mask in files.masks if mask.parent.name == "probe_mask"}
    has_forgeries = any(map(part, files.images))
    for file in files.images if has_forgeries else ():
        scenes = re.findall(r"\d{12}", file.stem)[:1]
        if own := part(file):
            yield Found(file, DEFACTO_KINDS[own[0]], scenes, masks.get((own, file.stem)))
        elif scenes:
            yield Found(file, AUTHENTIC, scenes)


LAYOUTS: dict[str, Callable[[Listing], Iterator[Found]]] = {
    "CASIA": _casia,
    "Columbia": _columbia,
    "MICC": _micc,
    "CoMoFoD": _comofod,
    "COVERAGE": _coverage,
    "Defacto": _defacto,
}
