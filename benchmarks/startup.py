"""Start-up, in units of importing torch. The cache of compiled networks is warm."""

import shutil
import sys
import tempfile
from pathlib import Path

import numpy as np
from timing import COMMAND, meets, print_head, seconds_of, spread


def compare_startup(photos: Path, repeats: int) -> bool:
    with tempfile.TemporaryDirectory() as folder:
        (hundred := Path(folder, "photos")).mkdir()
        paths = [shutil.copy(path, hundred) for path in sorted(photos.iterdir())[:100]]
        commands = [
            (sys.executable, "-c", "import torch"),
            (COMMAND, "--help"),
            (COMMAND, "explain", paths[0], "--output", f"{folder}/evidence.png"),
            (COMMAND, "screen", hundred, f"{folder}/run", "--overwrite"),
        ]
        seconds_of(*commands[0]), seconds_of(*commands[2])
        unit, *seconds = np.array([[seconds_of(*each) for each in commands] for _ in range(repeats)]).T
    print_head(f"In imports of torch, of {spread(unit, 2)} s", "Measured", "Target", "")
    limits = {"`--help`": 0.3, "`explain` on one photograph": 2, "`screen` on 100 photographs": 10}
    met = [
        meets(name, own / unit, limit, True)
        for (name, limit), own in zip(limits.items(), seconds, strict=True)
    ]
    return all(met)
