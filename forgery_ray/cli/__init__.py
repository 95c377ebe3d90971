"""The `forgery-ray` command: arguments in, sentences out."""

import typer

from forgery_ray.cli import research, service

app = typer.Typer(
    help="Screen images for splicing, copy-move and AI generation.",
    no_args_is_help=True,
    add_completion=False,
    rich_markup_mode=None,
    pretty_exceptions_enable=False,
)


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
