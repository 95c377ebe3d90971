"""Decoding in processes of its own, so that an image which crashes or hangs a decoder costs only its row."""

import math
import os
import queue
import signal
import subprocess
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from multiprocessing.connection import Connection, Pipe
from typing import Any, NamedTuple

import cv2

from forgery_ray.detectors.card import Card
from forgery_ray.detectors.panel import Looks, detectors_of, look
from forgery_ray.errors import ItemError, JobFailed
from forgery_ray.images import hashes, provenance
from forgery_ray.images.alterations import altered
from forgery_ray.images.decode import decode
from forgery_ray.images.masks import Mask, read_mask

ATTEMPTS = 2  # One death may be the machine's doing.
START_ATTEMPTS = 3
CREDENTIALS_SECONDS = 10
PROCESS_VARIABLES = {
    "OMP_NUM_THREADS": "1",
    "OPENBLAS_NUM_THREADS": "1",
    # glibc would give each image's arrays back to the system, and the next image would fault them in again.
    "MALLOC_MMAP_THRESHOLD_": str(32 * 2**20),
    "MALLOC_TRIM_THRESHOLD_": str(128 * 2**20),
}


class Seen(NamedTuple):
    cells: dict[str, Any]  # Of its row.
    fine_hash: str
    xmp_declares_ai: bool
    looks: Looks
    frame: tuple[int, int]  # As the detectors saw it, after any alteration.
    mask: Mask | None
    credentials: provenance.Credentials = provenance.ABSENT
    is_final: bool = True  # Otherwise the next run tries again.


class Decoder:
    def __init__(self, cards: Sequence[Card], alteration: str | None) -> None:
        self._orders = list(cards), alteration
        self._start()

    def __call__(self, content: bytes, mask: bytes | None, max_pixels: int, seconds: float) -> Seen:
        seen = Seen(*self._ask("image", seconds, content, mask, max_pixels))
        if not provenance.may_have_credentials(content):
            return seen
        try:  # Apart from the image, so that credentials which crash their reader do not cost it its scores.
            credentials = self._ask("credentials", min(seconds, CREDENTIALS_SECONDS), content)
        except ItemError:
            return seen._replace(credentials=provenance.DAMAGED, is_final=False)
        return seen._replace(credentials=credentials)

    def _ask(self, task: str, seconds: float, *arguments: Any) -> Any:
        for _ in range(ATTEMPTS):
            self._wait_until_ready()
            try:
                self._pipe.send((task, seconds, *arguments))
                if not self._pipe.poll(seconds):
                    self._restart()
                    raise ItemError("timed_out", f"Decoding the image took more than {seconds:g} s.")
                answer = self._pipe.recv()
            except (EOFError, OSError):
                self._restart()
                continue
            if isinstance(answer, ItemError):
                raise answer
            return answer
        raise ItemError("decoder_crashed", "The image crashed the decoder, or took all of its memory.")

    def close(self) -> None:
        self._pipe.close()
        self._process.kill()
        self._process.wait()

    def _start(self) -> None:
        # Not multiprocessing: its children import the main module again, which in a worker is all of Ray.
        self._pipe, theirs = Pipe()
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, str(theirs.fileno())],
                env=os.environ | PROCESS_VARIABLES | {"PYTHONPATH": os.pathsep.join(sys.path)},
                pass_fds=[theirs.fileno()],
            )
        self._is_ready = False

    def _restart(self) -> None:
        self.close()
        self._start()

    def _wait_until_ready(self) -> None:
        for _ in range(START_ATTEMPTS):
            try:
                if not self._is_ready:
                    self._pipe.send(self._orders)
                    self._is_ready = self._pipe.recv()
                return
            except (EOFError, OSError):
                self._restart()
        raise JobFailed("A worker could not start its decoder; the cause is in Ray's worker log.")


class Decoders:
    def __init__(self, cards: Sequence[Card], alteration: str | None, count: int) -> None:
        self.count = count
        self._idle = queue.SimpleQueue[Decoder]()
        for _ in range(count):
            self._idle.put(Decoder(cards, alteration))

    @contextmanager
    def borrowed(self) -> Iterator[Decoder]:
        decoder = self._idle.get()
        try:
            yield decoder
        finally:
            self._idle.put(decoder)

    def close(self) -> None:
        for _ in range(self.count):
            self._idle.get().close()


def _serve(pipe: Connection) -> None:
    cv2.setNumThreads(1)
    cards, alteration = pipe.recv()
    detectors = detectors_of(cards)
    pipe.send(True)

    def see(content: bytes, mask: bytes | None, max_pixels: int) -> tuple:
        picture, image_format, xmp = decode(content, max_pixels)
        shown, (pdq, fine_hash) = altered(picture, alteration), hashes.hashes_of(picture)
        cells = {"width": picture.width, "height": picture.height, "format": image_format, "pdq": pdq}
        truth = read_mask(mask, picture.width, picture.height, max_pixels) if mask else None
        frame = shown.width, shown.height
        return cells, fine_hash, provenance.xmp_declares_ai(xmp), look(detectors, shown), frame, truth

    def answer(task: str, seconds: float, *arguments: Any) -> tuple | ItemError:
        signal.alarm(math.ceil(seconds) + 5)  # Ends a hang whose worker has been killed.
        try:
            return see(*arguments) if task == "image" else provenance.read_credentials(*arguments)
        except ItemError as error:
            return ItemError(error.code, str(error))
        except Exception as error:
            return ItemError("detector_failed", f"A detector failed on this image: {error!r}.")
        finally:
            signal.alarm(0)

    while True:
        pipe.send(answer(*pipe.recv()))


if __name__ == "__main__":
    try:
        _serve(Connection(int(sys.argv[1])))
    except (EOFError, ConnectionError, KeyboardInterrupt):
        sys.exit()
