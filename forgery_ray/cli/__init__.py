"""The `forgery-ray` command: arguments in, sentences out."""

from typing import Annotated

import typer

from forgery_ray import __version__
from forgery_ray.cli import research, service

app = typer.Typer(
    help="Screen images for splicing, copy-move and AI generation.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


def _print_version(is_asked: bool) -> None:
    if is_asked:
        typer.echo(f"forgery-ray {__version__}")
        raise typer.Exit


@app.callback()
def _options(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, help="Print the version.")
    ] = False,
) -> None:
    pass


for command in (
    service.screen,
    service.explain,
    service.report,
    service.query,
    service.calibrate,
    research.train,
    research.adopt,
    research.evaluate,
    research.study,
    research.manifest,
    research.audit,
    service.demo,
):
    app.command()(command)
