"""The same networks in Ray Data and in Daft: as their documentation teaches, and tuned by hand.

python benchmarks/peers.py ray-data|daft|ray-data-tuned|daft-tuned PHOTOS OUTPUT BUNDLE
"""

import io
import os
import sys
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image

from forgery_ray.detectors.bundle import load_models

BATCH, TUNED_BATCH = 16, 4  # Small batches stay in the processor's cache.
CORES = len(os.sched_getaffinity(0))


def preprocess(image: Image.Image, side: int) -> np.ndarray:
    return np.asarray(image.resize((side, side), Image.Resampling.BILINEAR))


class Predictor:
    """fp32 torch in the default memory layout, or else bf16 and channels-last on one thread."""

    def __init__(self, bundle: str, is_tuned: bool = False) -> None:
        import torch

        from forgery_ray.detectors.torch_runtime import load_network

        if is_tuned:
            torch.set_num_threads(1)
        self.layout = torch.channels_last if is_tuned else torch.contiguous_format
        self.dtype = torch.bfloat16 if is_tuned else torch.float32
        self.networks: dict[str, Any] = {}
        for model in load_models(bundle):
            network: Any = load_network(model)
            self.networks[model.card.detector] = network.to(self.dtype, memory_format=self.layout)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        import torch

        scores = {}
        with torch.inference_mode():
            for detector, network in self.networks.items():
                images = network.scaled(torch.tensor(np.stack(batch[str(network.size)])))
                logits = network.logits(images.to(self.dtype).contiguous(memory_format=self.layout))
                scores[f"{detector}_score"] = logits.float().sigmoid().tolist()
        uris = [str(uri).removeprefix("file://") for uri in batch["uri"]]
        return {"uri": uris, **scores, "screened_at": [datetime.now(UTC).replace(tzinfo=None)] * len(uris)}


class Fused:
    """Reads, decodes, resizes and scores, so that only paths and scores move between processes."""

    def __init__(self, bundle: str, sides: set[int]) -> None:
        self.predictor, self.sides = Predictor(bundle, is_tuned=True), sides

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        images = [Image.open(io.BytesIO(Path(uri).read_bytes())).convert("RGB") for uri in batch["uri"]]
        squares = {str(side): [preprocess(image, side) for image in images] for side in self.sides}
        return self.predictor({"uri": batch["uri"], **squares})


def ray_data(photos: str, output: str, bundle: str, sides: set[int]) -> None:
    import ray.data

    from forgery_ray import cluster

    with cluster.connected():
        dataset = ray.data.read_images(photos, mode="RGB", include_paths=True)
        dataset = dataset.map(
            lambda row: {
                "uri": row["path"],
                **{str(s): preprocess(Image.fromarray(row["image"]), s) for s in sides},
            }
        )
        dataset.map_batches(
            Predictor,
            fn_constructor_args=(bundle,),
            batch_size=BATCH,
            compute=ray.data.ActorPoolStrategy(size=CORES),
            num_cpus=0.5,  # Whole CPUs would starve the read and write tasks.
        ).write_parquet(output)


def ray_data_tuned(photos: str, output: str, bundle: str, sides: set[int]) -> None:
    import ray.data

    from forgery_ray import cluster

    paths = [{"uri": str(path)} for path in Path(photos).iterdir()]
    with cluster.connected():
        ray.data.from_items(paths, override_num_blocks=len(paths) // 32 + 1).map_batches(
            Fused,
            fn_constructor_args=(bundle, sides),
            batch_size=TUNED_BATCH,
            compute=ray.data.ActorPoolStrategy(size=CORES),
            num_cpus=1,
        ).materialize().repartition(1).write_parquet(output)


def daft_native(photos: str, output: str, bundle: str, sides: set[int], is_tuned: bool = False) -> None:
    os.environ["DO_NOT_TRACK"] = "1"
    import daft
    from daft import DataType

    scores = {f"{model.card.detector}_score": DataType.float64() for model in load_models(bundle)}
    row_type = DataType.struct({"uri": DataType.string(), **scores, "screened_at": DataType.timestamp("us")})

    def as_rows(columns: dict[str, Any]) -> list[dict[str, Any]]:
        return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    @daft.cls
    class Model:
        def __init__(self) -> None:
            self.predictor = Predictor(bundle)

        @daft.method.batch(return_dtype=row_type, batch_size=BATCH)
        def predict(self, paths: daft.Series, images: daft.Series) -> list[dict[str, Any]]:
            decoded = list(map(Image.fromarray, images.to_pylist()))
            batch = {str(side): [preprocess(one, side) for one in decoded] for side in sides}
            return as_rows(self.predictor({"uri": paths.to_pylist(), **batch}))

    @daft.cls(use_process=True, max_concurrency=CORES)
    class TunedModel:
        def __init__(self) -> None:
            self.fused = Fused(bundle, sides)

        @daft.method.batch(return_dtype=row_type, batch_size=TUNED_BATCH)
        def predict(self, paths: daft.Series) -> list[dict[str, Any]]:
            return as_rows(self.fused({"uri": [path.removeprefix("file://") for path in paths.to_pylist()]}))

    frame = daft.from_glob_path(f"{photos}/*")
    if is_tuned:
        rows = TunedModel().predict(frame["path"])
    else:
        frame = frame.with_column("image", frame["path"].download().decode_image(mode="RGB"))
        rows = Model().predict(frame["path"], frame["image"])
    frame.select(daft.functions.unnest(rows)).write_parquet(output)


def daft_tuned(photos: str, output: str, bundle: str, sides: set[int]) -> None:
    daft_native(photos, output, bundle, sides, is_tuned=True)


if __name__ == "__main__":
    peer, photos, output, bundle = sys.argv[1:]
    sides = {model.card.preprocessing.size for model in load_models(bundle)}
    peers = {
        "ray-data": ray_data,
        "daft": daft_native,
        "ray-data-tuned": ray_data_tuned,
        "daft-tuned": daft_tuned,
    }
    peers[peer](photos, output, bundle, sides)
