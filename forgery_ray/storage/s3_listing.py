"""Lists one prefix on many threads, whether or not its keys have folders."""

import functools
import os
from collections.abc import Callable, Iterator
from itertools import pairwise
from typing import Any, NamedTuple

from forgery_ray.iteration import Step, explored

THREADS = 16
LAST_CHARACTER = "\U0010ffff"

Page = dict[str, Any]  # What ListObjectsV2 returns.


class Range(NamedTuple):
    """The keys that start with `prefix`, and come after `after` and after all that start with `beyond`."""

    prefix: str
    after: str = ""
    beyond: str = ""
    token: str = ""


def objects(list_page: Callable[..., Page], prefix: str) -> Iterator[dict[str, Any]]:
    def read(keys: Range, has_spare_threads: bool) -> tuple[list[dict[str, Any]], list[Step]]:
        start = keys.beyond + LAST_CHARACTER if keys.beyond else keys.after
        position = {"ContinuationToken": keys.token} if keys.token else {"StartAfter": start} if start else {}
        page = list_page(Prefix=keys.prefix, **position)
        found = [
            each
            for each in page.get("Contents", [])
            if not (keys.beyond and each["Key"].startswith(keys.beyond))
        ]
        if not page.get("IsTruncated"):
            rest = []
        elif found and has_spare_threads:
            rest = _divided(keys.prefix, found[0]["Key"], found[-1]["Key"])
        else:
            rest = [keys._replace(token=page["NextContinuationToken"])]
        return found, [functools.partial(read, each) for each in rest]

    return explored([functools.partial(read, Range(prefix))], THREADS)


def _divided(prefix: str, first: str, last: str) -> list[Range]:
    """What follows a page: the rest of the prefix that its keys share, then of each shorter one."""
    shared = os.path.commonprefix([first, last])  # noqa: RUF071
    longer = (shared[:length] for length in range(len(prefix) + 1, len(shared) + 1))
    # MinIO reads a prefix as a path, and refuses one that ends in dots, with or without spaces.
    prefixes = [prefix, *(each for each in longer if not each.rstrip().endswith("."))]
    outer = [Range(shorter, beyond=inner) for shorter, inner in pairwise(prefixes)]
    return [Range(prefixes[-1], after=last), *reversed(outer)]
