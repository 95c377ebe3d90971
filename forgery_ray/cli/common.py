"""What the commands share."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated

import typer

from forgery_ray.errors import ForgeryRayError

# Every default is None here: the settings classes own the defaults, and a YAML file may give the value.
Config = Annotated[str | None, typer.Option(metavar="FILE", help="A YAML file with any of these settings.")]
Device = Annotated[
    str | None, typer.Option(metavar="auto|cpu|gpu", help="auto uses GPUs where there are any.")
]
Precision = Annotated[
    str | None, typer.Option(metavar="auto|fp32", help="auto uses the fastest that the hardware has.")
]
Models = Annotated[str | None, typer.Option(metavar="BUNDLE", help="A bundle of trained detectors.")]
Detectors = Annotated[
    list[str] | None, typer.Option(metavar="NAMES", help="A subset, such as splice,copy_move.")
]
Labels = Annotated[
    str | None,
    typer.Option(metavar="NAME=LABEL,...", help="The input's own labels, as in 0=authentic,1=splice."),
]


def joined(values: list[str] | None) -> str | None:
    """An option that is repeated means the same as one with commas."""
    return ",".join(values) if values else None


@contextmanager
def reporting() -> Iterator[None]:
    """Progress goes to standard error, and a failure becomes a sentence and an exit status."""
    log, handler = logging.getLogger("forgery_ray"), logging.StreamHandler(sys.stderr)
    log.setLevel(logging.INFO)
    log.addHandler(handler)
    log.propagate = False
    try:
        yield
    except ForgeryRayError as error:
        typer.echo(f"Error: {error}", err=True)
        raise typer.Exit(error.exit_status) from None
    except KeyboardInterrupt:
        typer.echo("Interrupted.", err=True)
        raise typer.Exit(130) from None
    finally:
        log.removeHandler(handler)
        log.propagate = True
