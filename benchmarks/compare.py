"""forgery-ray and its peers, one after another on this machine. It fails when a target is missed."""

import argparse
import sys
from pathlib import Path

from startup import compare_startup
from throughput import compare_screening
from training_speed import compare_training


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, help="a flat folder of photographs of about 500 px")
    parser.add_argument("bundle", type=Path, help="a bundle of the three paper networks")
    parser.add_argument("data", type=Path, help="a manifest with all three kinds of forgery, to train on")
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--only", choices=["startup", "screening", "training"], action="append")
    given = parser.parse_args()
    photos, bundle, data = given.photos.resolve(), given.bundle.resolve(), given.data.resolve()
    parts = {
        "startup": lambda: compare_startup(photos, given.repeats),
        "screening": lambda: compare_screening(photos, bundle, given.repeats),
        "training": lambda: compare_training(data, given.repeats),
    }
    results = [parts[name]() for name in given.only or parts]
    return int(not all(results))


if __name__ == "__main__":
    sys.exit(main())
