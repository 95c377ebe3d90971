"""The commands that platforms and moderators run."""

import sys
from typing import Annotated, Any

import typer

import forgery_ray
from forgery_ray.cli import printing
from forgery_ray.cli.common import Config, Detectors, Device, Labels, Models, Precision, joined, reporting

IMAGES_HELP = "An image, a folder or S3 prefix, a manifest, an inventory or shards."
Run = Annotated[str | None, typer.Argument(metavar="RUN", help="The OUTPUT of `screen`.")]


def screen(
    input: Annotated[str | None, typer.Argument(metavar="INPUT", help=IMAGES_HELP)] = None,
    output: Annotated[str | None, typer.Argument(metavar="OUTPUT", help="Where the run is written.")] = None,
    models: Models = None,
    detectors: Detectors = None,
    workers: Annotated[int | None, typer.Option(help="Default: one for each GPU, or else each CPU.")] = None,
    device: Device = None,
    cpus_per_gpu: Annotated[
        int | None, typer.Option(help="For decoding. Default: what the GPU nodes have, up to 16.")
    ] = None,
    precision: Precision = None,
    max_error_rate: Annotated[
        float | None, typer.Option(help="Fail when a larger share cannot be fetched. Default: 0.05.")
    ] = None,
    labels: Labels = None,
    robustness: Annotated[
        list[str] | None,
        typer.Option(
            metavar="KIND:STRENGTHS",
            help="Also screen altered copies: jpeg:90,70, webp, resize, blur, noise.",
        ),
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
    options: dict[str, Any] = locals() | {"detectors": joined(detectors), "robustness": joined(robustness)}
    with reporting():
        printing.run(forgery_ray.screen(**options))


def explain(
    image: Annotated[str | None, typer.Argument(metavar="IMAGE")] = None,
    output: Annotated[
        str | None, typer.Option(metavar="PNG", help="Draw the image beside its evidence.")
    ] = None,
    models: Models = None,
    detectors: Detectors = None,
    precision: Precision = None,
    activations: Annotated[
        str | None, typer.Option(metavar="PNG", help="Draw one layer's first filters.")
    ] = None,
    layer: Annotated[int | None, typer.Option(help="Which convolution that is. Default: 3.")] = None,
    config: Config = None,
) -> None:
    """Score one image, and show where the scores come from."""
    options: dict[str, Any] = locals() | {"detectors": joined(detectors)}
    with reporting():
        printing.explanation(forgery_ray.explain(**options))


def report(
    run: Run = None,
    thumbnails: Annotated[
        bool | None,
        typer.Option("--thumbnails", help="Copy the queue's images into it, with their evidence."),
    ] = None,
    config: Config = None,
) -> None:
    """Write RUN's report.html again."""
    options = dict(locals())
    with reporting():
        typer.echo(f"Report: {forgery_ray.report(**options)}")


def query(
    run: Run = None,
    sql: Annotated[
        str | None, typer.Argument(metavar="SQL", help="The rows are the table `verdicts`.")
    ] = None,
    raw: Annotated[
        bool,
        typer.Option("--raw", help="In CSV, put no ' before text that a spreadsheet takes for a formula."),
    ] = False,
    config: Config = None,
) -> None:
    """Run DuckDB over RUN. The result is a table in a terminal, and CSV when piped."""
    from forgery_ray.reporting.query import query_text, write_csv
    from forgery_ray.settings import QuerySettings

    with reporting():
        settings = QuerySettings.load(config, run=run, sql=sql)
        if sys.stdout.isatty():
            printing.rows(*query_text(settings, printing.MOST_ROWS + 1))
        else:
            write_csv(settings, sys.stdout.buffer, raw)


def calibrate(
    run: Annotated[
        str | None, typer.Argument(metavar="RUN", help="A labelled random sample, or a report's decisions.")
    ] = None,
    bundle: Annotated[str | None, typer.Argument(metavar="BUNDLE", help="Created if it is absent.")] = None,
    decisions: Annotated[
        str | None, typer.Option(metavar="CSV", help="From a report. RUN's other images count as authentic.")
    ] = None,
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
    with reporting():
        calibration = forgery_ray.calibrate(**options)[0].calibration
    basis = calibration.basis if calibration else {}
    typer.echo(
        f"Calibrated {', '.join(basis['detectors'])} on {basis['authentic_images']:,} authentic images."
    )
    for level, verdicts in (("flag", "flag"), ("review", "flag or review")):
        rate = "{expected:.2%} (90% confidence interval {low:.2%} to {high:.2%})".format(**basis[level])
        if basis.get("assumed_authentic"):
            rate = f"at most {basis[level]['high']:.2%}, counting undecided images as authentic"
        typer.echo(f"False alarms at {verdicts}: {rate}")


def demo(folder: Annotated[str, typer.Argument(help="Where the demo writes.")] = "forgery-ray-demo") -> None:
    """Make a small labelled set, and screen it."""
    from forgery_ray.demo import run_demo

    with reporting():
        printing.run(run_demo(folder))
