"""The commands that researchers run."""

from typing import Annotated, Any

import typer

import forgery_ray
from forgery_ray.cli import printing
from forgery_ray.cli.common import Config, Device, Labels, Precision, joined, reporting


def train(
    data: Annotated[str | None, typer.Argument(metavar="DATA", help="A manifest, or class folders.")] = None,
    output: Annotated[str | None, typer.Argument(metavar="OUTPUT", help="The bundle to add to.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="splice|copy_move|ai_generated")] = None,
    recipe: Annotated[
        str | None,
        typer.Option(metavar="NAME|FILE", help="default (the default), paper, regional, or a YAML file."),
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Default: one for each GPU, or else each node.")] = None,
    min_workers: Annotated[
        int | None, typer.Option(help="Go on with as few as this when nodes are lost.")
    ] = None,
    labels: Labels = None,
    held_out: Annotated[
        str | None, typer.Option(metavar="CSV", help="List the images kept out of training.")
    ] = None,
    epochs: Annotated[int | None, typer.Option(help="Default: the recipe's.")] = None,
    device: Device = None,
    precision: Precision = None,
    overwrite: Annotated[
        bool | None, typer.Option("--overwrite", help="Replace this detector in OUTPUT.")
    ] = None,
    restart: Annotated[
        bool | None, typer.Option("--restart", help="Discard the checkpoint in OUTPUT.")
    ] = None,
    config: Config = None,
) -> None:
    """Train one detector on DATA, and add it to the bundle at OUTPUT."""
    options = dict(locals())
    with reporting():
        card = forgery_ray.train(**options)
    typer.echo(f"Trained the {card.detector} detector. It can raise flag once `calibrate` has run.")


def adopt(
    model: Annotated[
        str | None, typer.Argument(metavar="MODEL", help="A name on the hub, or a folder.")
    ] = None,
    bundle: Annotated[str | None, typer.Argument(metavar="BUNDLE", help="The bundle to add to.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="splice|copy_move|ai_generated")] = None,
    forged_classes: Annotated[
        str | None, typer.Option(metavar="NAMES|NUMBERS", help="The model's classes that mean forged.")
    ] = None,
    overwrite: Annotated[
        bool | None, typer.Option("--overwrite", help="Replace this detector in BUNDLE.")
    ] = None,
    config: Config = None,
) -> None:
    """Add a pretrained timm classifier to BUNDLE as a detector."""
    options = dict(locals())
    with reporting():
        card = forgery_ray.adopt(**options)
    typer.echo(f"Added the {card.detector} detector. It can raise flag once `calibrate` has run.")


def evaluate(
    runs: Annotated[
        list[str] | None, typer.Argument(metavar="RUN...", help="Finished runs with labels.")
    ] = None,
    output: Annotated[
        str | None, typer.Option(metavar="FOLDER", help="Default: `evaluation` in the first run.")
    ] = None,
    config: Config = None,
) -> None:
    """Measure finished runs side by side, without scoring again."""
    with reporting():
        printing.evaluation(forgery_ray.evaluate(*runs or [], output=output, config=config))


def study(
    file: Annotated[str | None, typer.Argument(metavar="FILE", help="The study, in YAML.")] = None,
    output: Annotated[
        str | None, typer.Argument(metavar="OUTPUT", help="Where the results are written.")
    ] = None,
    data: Annotated[
        list[str] | None, typer.Option(metavar="NAME=DATA", help="Datasets, in place of the file's.")
    ] = None,
    workers: Annotated[
        int | None, typer.Option(help="Trainings at once. Default: one for each GPU, or CPU.")
    ] = None,
    device: Device = None,
    precision: Precision = None,
    config: Config = None,
) -> None:
    """Train a grid of recipes with repeats, and test their differences. Run it again to resume."""
    options: dict[str, Any] = locals() | {"data": joined(data)}
    with reporting():
        printing.study(forgery_ray.study(**options))


def manifest(
    folder: Annotated[
        str | None, typer.Argument(metavar="FOLDER", help="A benchmark, or class folders.")
    ] = None,
    file: Annotated[str | None, typer.Argument(metavar="FILE", help="The CSV file to write.")] = None,
    labels: Labels = None,
    overwrite: Annotated[bool | None, typer.Option("--overwrite", help="Replace FILE.")] = None,
    config: Config = None,
) -> None:
    """Write a manifest with labels, groups and masks from FOLDER's layout."""
    options = dict(locals())
    with reporting():
        counts = forgery_ray.manifest(**options)
    typer.echo(f"Listed {counts.total():,} images: {printing.counted(counts)}.")


def audit(
    data: Annotated[str | None, typer.Argument(metavar="DATA", help="A manifest, or class folders.")] = None,
    labels: Labels = None,
    config: Config = None,
) -> None:
    """Describe DATA, its leaks, and what gives its labels away."""
    options = dict(locals())
    with reporting():
        printing.audit(forgery_ray.audit(**options))
