"""One GPU, from JPEG bytes to scores: a worker beside plain torch with a DataLoader. It needs no Ray."""

import argparse
import io
import os
import statistics
import sys
import time
from collections.abc import Callable
from contextlib import closing
from pathlib import Path

import pyarrow as pa
import torch
from peers import preprocess
from PIL import Image
from timing import spread
from torch.utils.data import DataLoader, Dataset

from forgery_ray.detectors.bundle import Model, load_models
from forgery_ray.detectors.maps import Mapper
from forgery_ray.detectors.panel import Panel
from forgery_ray.detectors.torch_runtime import load_network
from forgery_ray.runs.rows import EARLIER
from forgery_ray.screening.decoders import Decoders
from forgery_ray.screening.scorer import Scorer
from forgery_ray.screening.screener import Screener, Timeouts
from forgery_ray.sources.source import PLACE

TARGET, BATCH, REPEATS = 3000, 128, 3
CORES = min(len(os.sched_getaffinity(0)), 16)


class Squares(Dataset):
    def __init__(self, paths: list[Path], sides: list[int]) -> None:
        self.paths, self.sides = paths, sides

    def __len__(self) -> int:
        return len(self.paths)

    def __getitem__(self, index: int) -> dict[int, torch.Tensor]:
        image = Image.open(io.BytesIO(self.paths[index].read_bytes())).convert("RGB")
        return {side: torch.tensor(preprocess(image, side)) for side in self.sides}


def plain_torch(paths: list[Path], models: list[Model], device: str) -> list[float]:
    networks = [load_network(model).to(device) for model in models]
    squares = Squares(paths, list({network.size for network in networks}))
    loader = DataLoader(
        squares, BATCH, num_workers=CORES, pin_memory=device == "cuda", persistent_workers=True
    )

    @torch.inference_mode()
    @torch.autocast(device, torch.float16, enabled=device == "cuda")
    def work() -> list[torch.Tensor]:
        moved = ({side: own.to(device, non_blocking=True) for side, own in batch.items()} for batch in loader)
        logits = [network(batch[network.size]) for batch in moved for network in networks]
        return [own.cpu() for own in logits]

    return rates(lambda: sum(map(len, work())) // len(networks))


def rates(work: Callable[[], int]) -> list[float]:
    """Of each pass but the first. `work` returns how many images it scored."""
    found = []
    for _ in range(1 + REPEATS):
        started = time.monotonic()
        found.append(work() / (time.monotonic() - started))
    return found[1:]


def worker(paths: list[Path], models: list[Model], device: str) -> list[float]:
    nothing = [None] * len(paths)
    requests = pa.table({"uri": list(map(str, paths)), PLACE.name: nothing, EARLIER.name: nothing})
    with closing(Decoders([model.card for model in models], None, CORES)) as decoders:
        screen = Screener(Scorer(Panel.in_torch(models, device), Mapper([])), decoders, Timeouts(30, 60), "")
        return rates(lambda: len(screen(requests)["verdict"].drop_null()))


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument(
        "photos", type=Path, help="a flat folder of JPEGs of about 500 px, which are repeated"
    )
    parser.add_argument("bundle", help="a bundle of the three paper networks")
    parser.add_argument("--images", type=int, default=10_000)
    parser.add_argument("--device", default="cuda")
    given = parser.parse_args()
    photos, models = sorted(given.photos.resolve().iterdir()), load_models(given.bundle)
    paths = [photos[number % len(photos)] for number in range(given.images)]
    plain, ours = (system(paths, models, given.device) for system in (plain_torch, worker))
    print(f"Images a second: one worker, without commits, {spread(ours, 0)}; torch {spread(plain, 0)}.")
    return int(statistics.median(ours) < TARGET)


if __name__ == "__main__":
    sys.exit(main())
