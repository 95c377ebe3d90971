"""What the report's hashes take for one picture, among forgeries and among copies saved again."""

import argparse
from pathlib import Path

from forgery_ray.images.alterations import altered
from forgery_ray.images.decode import decode
from forgery_ray.images.hashes import PDQ_MATCH, Hashes, fine_hashes_agree, hashes_of
from forgery_ray.labels import AUTHENTIC
from forgery_ray.sources.inputs import open_files


def hashed(path: Path | str, alteration: str | None = None) -> Hashes:
    return hashes_of(altered(decode(Path(path).read_bytes()).picture, alteration))


def match_in_pdq(first: Hashes, second: Hashes) -> bool:
    return (int(first.pdq, 16) ^ int(second.pdq, 16)).bit_count() <= PDQ_MATCH


def match_in_both(first: Hashes, second: Hashes) -> bool:
    return match_in_pdq(first, second) and fine_hashes_agree(first.fine, second.fine)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("manifest", type=Path, help="forgeries, and the photographs that they were made from")
    parser.add_argument("photos", type=Path, help="a flat folder of photographs")
    given = parser.parse_args()
    originals, forgeries = list[Hashes](), list[Hashes]()
    for item in open_files(str(given.manifest.resolve()), ""):
        (originals if item["label"] == AUTHENTIC else forgeries).append(hashed(item["uri"]))
    for name, match in (("PDQ", match_in_pdq), ("both hashes", match_in_both)):
        hidden = sum(any(match(forgery, original) for original in originals) for forgery in forgeries)
        print(f"By {name}, {hidden} of {len(forgeries)} forgeries match an original.")
    photos = {path: hashed(path) for path in given.photos.iterdir()}
    for alteration in ("jpeg:85", "resize:0.5"):
        kept = sum(match_in_both(own, hashed(path, alteration)) for path, own in photos.items())
        print(f"After {alteration}, {kept} of {len(photos)} photographs match themselves.")


if __name__ == "__main__":
    main()
