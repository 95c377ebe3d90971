"""The same networks in Ray Data and in Daft, each written the way its documentation teaches.

python benchmarks/peers.py ray-data|daft PHOTOS OUTPUT BUNDLE
"""

import os
import sys
from datetime import UTC, datetime
from typing import Any

import numpy as np
from PIL import Image

from forgery_ray.detectors.bundle import load_models

BATCH = 16


def preprocess(pixels: np.ndarray, side: int) -> np.ndarray:
    return np.asarray(Image.fromarray(pixels).resize((side, side), Image.Resampling.BILINEAR))


class Predictor:
    """fp32 torch, in the default memory layout."""

    def __init__(self, bundle: str) -> None:
        import torch

        from forgery_ray.detectors.torch_runtime import load_network

        self.networks: dict[str, tuple[int, Any]] = {}
        for model in load_models(bundle):
            network: Any = load_network(model)
            size = model.card.preprocessing.size
            self.networks[model.card.detector] = size, network.to(memory_format=torch.contiguous_format)

    def __call__(self, batch: dict[str, Any]) -> dict[str, Any]:
        import torch

        scores = {}
        with torch.inference_mode():
            for detector, (side, network) in self.networks.items():
                images = torch.tensor(np.stack(batch[str(side)])).permute(0, 3, 1, 2).contiguous()
                logits = network.logits(images * network.scale + network.shift)
                scores[f"{detector}_score"] = logits.sigmoid().tolist()
        uris = [str(uri).removeprefix("file://") for uri in batch["uri"]]
        return {"uri": uris, **scores, "screened_at": [datetime.now(UTC).replace(tzinfo=None)] * len(uris)}


def ray_data(photos: str, output: str, bundle: str, sides: set[int]) -> None:
    import ray.data

    from forgery_ray import cluster

    with cluster.connected():
        dataset = ray.data.read_images(photos, mode="RGB", include_paths=True)
        dataset = dataset.map(
            lambda row: {"uri": row["path"], **{str(s): preprocess(row["image"], s) for s in sides}}
        )
        dataset.map_batches(
            Predictor,
            fn_constructor_args=(bundle,),
            batch_size=BATCH,
            compute=ray.data.ActorPoolStrategy(size=cluster.cpus()),
            num_cpus=0.5,  # Whole CPUs would starve the read and write tasks.
        ).write_parquet(output)


def daft_native(photos: str, output: str, bundle: str, sides: set[int]) -> None:
    os.environ["DO_NOT_TRACK"] = "1"
    import daft
    from daft import DataType

    scores = {f"{model.card.detector}_score": DataType.float64() for model in load_models(bundle)}
    row_type = DataType.struct({"uri": DataType.string(), **scores, "screened_at": DataType.timestamp("us")})

    @daft.cls
    class Model:
        def __init__(self) -> None:
            self.predictor = Predictor(bundle)

        @daft.method.batch(return_dtype=row_type, batch_size=BATCH)
        def predict(self, paths: daft.Series, images: daft.Series) -> list[dict[str, Any]]:
            pixels = images.to_pylist()
            batch = {str(side): [preprocess(one, side) for one in pixels] for side in sides}
            columns = self.predictor({"uri": paths.to_pylist(), **batch})
            return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]

    frame = daft.from_glob_path(f"{photos}/*")
    frame = frame.with_column("image", frame["path"].download().decode_image(mode="RGB"))
    frame.select(daft.functions.unnest(Model().predict(frame["path"], frame["image"]))).write_parquet(output)


if __name__ == "__main__":
    peer, photos, output, bundle = sys.argv[1:]
    sides = {model.card.preprocessing.size for model in load_models(bundle)}
    {"ray-data": ray_data, "daft": daft_native}[peer](photos, output, bundle, sides)
