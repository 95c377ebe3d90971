"""The `forgery-ray` command: arguments in, sentences out."""

import logging
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING, Annotated, Any

import typer

import forgery_ray
from forgery_ray.errors import ForgeryRayError

if TYPE_CHECKING:
    from forgery_ray.screening.summary import RunSummary

app = typer.Typer(
    help="Screen images for splicing, copy-move and AI generation.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)

# Every default is None here: the settings classes own the defaults, and a YAML file may give the value.
Config = Annotated[str | None, typer.Option(metavar="FILE", help="A YAML file with any of these settings.")]
Device = Annotated[
    str | None, typer.Option(metavar="auto|cpu|gpu", help="auto uses GPUs where there are any.")
]
Precision = Annotated[
    str | None, typer.Option(metavar="auto|fp32", help="auto uses the fastest that the hardware has.")
]
IMAGES_HELP = "An image, a folder or S3 prefix, or a manifest."


@app.command()
def screen(
    input: Annotated[str | None, typer.Argument(metavar="INPUT", help=IMAGES_HELP)] = None,
    output: Annotated[str | None, typer.Argument(metavar="OUTPUT", help="Where the run is written.")] = None,
    models: Annotated[
        str | None, typer.Option(metavar="BUNDLE", help="A bundle of trained detectors.")
    ] = None,
    detectors: Annotated[
        list[str] | None, typer.Option(metavar="NAMES", help="A subset, such as splice,copy_move.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Default: one for each GPU, or else each CPU.")] = None,
    device: Device = None,
    precision: Precision = None,
    max_error_rate: Annotated[
        float | None, typer.Option(help="Fail when a larger share cannot be fetched. Default: 0.05.")
    ] = None,
    labels: Annotated[
        str | None,
        typer.Option(metavar="NAME=LABEL,...", help="The input's own labels, as in 0=authentic,1=splice."),
    ] = None,
    id_column: Annotated[
        str | None, typer.Option(metavar="NAME", help="A known `uri` with a new value here is a new input.")
    ] = None,
    storage_timeout: Annotated[
        float | None, typer.Option(help="Seconds to fetch one object, with retries. Default: 30.")
    ] = None,
    decode_timeout: Annotated[
        float | None, typer.Option(help="Seconds to decode one image. Default: 60.")
    ] = None,
    rescreen: Annotated[
        bool | None, typer.Option("--rescreen", help="Score again the rows that other models wrote.")
    ] = None,
    overwrite: Annotated[
        bool | None, typer.Option("--overwrite", help="Delete the rows in OUTPUT, and start anew.")
    ] = None,
    config: Config = None,
) -> None:
    """Score every image of INPUT, and write Parquet verdicts under OUTPUT. Run it again to resume."""
    options: dict[str, Any] = locals() | {"detectors": ",".join(detectors) if detectors else None}
    with _reporting():
        _print_run(forgery_ray.screen(**options))


@app.command()
def train(
    data: Annotated[str | None, typer.Argument(metavar="DATA", help="A manifest, or class folders.")] = None,
    output: Annotated[str | None, typer.Argument(metavar="OUTPUT", help="The bundle to add to.")] = None,
    detector: Annotated[str | None, typer.Option(metavar="splice|copy_move|ai_generated")] = None,
    recipe: Annotated[
        str | None, typer.Option(metavar="NAME|FILE", help="default (the default), paper, or a YAML file.")
    ] = None,
    workers: Annotated[int | None, typer.Option(help="Default: one for each GPU, or else each node.")] = None,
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
    with _reporting():
        card = forgery_ray.train(**options)
    typer.echo(f"Trained the {card.detector} detector. It can raise flag once `calibrate` has run.")


@app.command()
def calibrate(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A run with images labelled authentic.")
    ] = None,
    bundle: Annotated[str | None, typer.Argument(metavar="BUNDLE", help="Created if it is absent.")] = None,
    false_alarm_rate: Annotated[
        float | None, typer.Option(help="The most authentic images to flag, as a fraction. Default: 0.01.")
    ] = None,
    review_rate: Annotated[
        float | None, typer.Option(help="The most to flag or review. Default: 0.05.")
    ] = None,
    config: Config = None,
) -> None:
    """Set BUNDLE's thresholds for a chosen false-alarm rate, from RUN."""
    options = dict(locals())
    with _reporting():
        calibration = forgery_ray.calibrate(**options)[0].calibration
    basis = calibration.basis if calibration else {}
    typer.echo(
        f"Calibrated {', '.join(basis['detectors'])} on {basis['authentic_images']:,} authentic images."
    )
    for level, verdicts in (("flag", "flag"), ("review", "flag or review")):
        rate = "{expected:.2%} (90% confidence interval {low:.2%} to {high:.2%})".format(**basis[level])
        typer.echo(f"False alarms at {verdicts}: {rate}")


@app.command()
def demo(folder: Annotated[str, typer.Argument(help="Where the demo writes.")] = "forgery-ray-demo") -> None:
    """Make a small labelled set, and screen it."""
    from forgery_ray.demo import run_demo

    with _reporting():
        _print_run(run_demo(folder))


def _print_run(run: "RunSummary") -> None:
    counts, output = run.counts, run.settings["output"]
    outcomes = ", ".join(f"{count:,} {name}" for name, count in {**counts.verdicts, **counts.errors}.items())
    screened = (
        f"Screened {run.inputs.new + run.inputs.replaced:,} images in {run.timings.total_seconds:.1f} s"
    )
    if run.inputs.new == counts.rows:
        typer.echo(f"{screened}: {outcomes}.")
    else:
        inputs = run.inputs.outcomes()
        typer.echo(f"{screened}. Inputs: {', '.join(f'{n:,} {name}' for name, n in inputs.items())}.")
        typer.echo(f"The run has {counts.rows:,} rows: {outcomes}.")
    typer.echo(f"Verdicts: {output}/verdicts")
    if counts.labels:
        typer.echo(f"Metrics:  {output}/metrics.json")


@contextmanager
def _reporting() -> Iterator[None]:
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
