"""Time the packaged detectors on 12 megapixel photographs, on one thread, decoding included."""

import argparse
import io
import resource
import sys
import time
from pathlib import Path

import cv2
from PIL import Image, ImageOps

from forgery_ray.detectors.bundle import load_models
from forgery_ray.detectors.openvino_runtime import export
from forgery_ray.detectors.panel import Panel
from forgery_ray.images.decode import decode

SIZE = 4000, 3000
MOST_SECONDS, MOST_GIGABYTES = 2, 2


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("photos", type=Path, nargs="+", help="each is resized to 4000 by 3000 first")
    cv2.setNumThreads(1)
    models = load_models(None)
    panel = Panel.compiled([model.card for model in models], [export(model) for model in models])
    seconds = []
    for path in parser.parse_args().photos:
        jpeg = io.BytesIO()
        ImageOps.fit(Image.open(path).convert("RGB"), SIZE).save(jpeg, "JPEG", quality=92)
        started = time.perf_counter()
        panel.judge([panel.look(decode(jpeg.getvalue())[0])])
        seconds.append(time.perf_counter() - started)
    gigabytes = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6
    print(
        f"The slowest of {len(seconds)} took {max(seconds):.2f} s; the process peaked at {gigabytes:.2f} GB."
    )
    return int(max(seconds) > MOST_SECONDS or gigabytes > MOST_GIGABYTES)


if __name__ == "__main__":
    sys.exit(main())
