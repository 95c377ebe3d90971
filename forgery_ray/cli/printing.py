"""Each command's result, in words and tables."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import typer

if TYPE_CHECKING:
    from forgery_ray.evaluation.audit import Audit
    from forgery_ray.reporting.explain import Explanation
    from forgery_ray.runs.summary import RunSummary

SIGNIFICANT = 0.05
MOST_ROWS, LONGEST_CELL = 1000, 300


def run(run: RunSummary) -> None:
    counts, output = run.counts, run.settings["output"]
    outcomes = counted({**counts.verdicts, **counts.errors})
    screened = (
        f"Screened {run.inputs.new + run.inputs.replaced:,} images in {run.timings.total_seconds:.1f} s"
    )
    if run.inputs.new == counts.rows:
        typer.echo(f"{screened}: {outcomes}.")
    else:
        typer.echo(f"{screened}. Inputs: {counted(run.inputs.outcomes())}.")
        typer.echo(f"The run has {counts.rows:,} rows: {outcomes}.")
    typer.echo(f"Verdicts: {output}/verdicts")
    if counts.labels:
        typer.echo(f"Metrics:  {output}/metrics.json")
    typer.echo(f"Report:   {output}/report.html")


def explanation(found: Explanation) -> None:
    for detector, score in found.scores.items():
        typer.echo(f"{detector}_score: {'abstains' if score is None else f'{score:.4f}'}")
        for region, (own, weight) in found.parts.get(detector, {}).items():
            typer.echo(f"  {region}: {own:.4f}, with weight {weight:.3f}")
    if found.forgery_score is not None:
        typer.echo(f"forgery_score: {found.forgery_score:.4f}")
    typer.echo(f"provenance: {found.provenance}{'; the file declares AI generation' * found.declared_ai}")
    typer.echo(f"verdict: {found.verdict or 'none'}\nreason: {found.reason}")
    for box in found.regions:
        typer.echo("region: from ({}, {}) to ({}, {})".format(*box))


def rows(names: Sequence[str], found: Sequence[Sequence[str | None]]) -> None:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table
    from rich.text import Text

    def cell(value: str | None) -> Text:
        if value is None:
            return Text("NULL", "dim")
        # A file's name must not be able to send commands to the terminal.
        shown = "".join(each if each.isprintable() else repr(each)[1:-1] for each in value[:LONGEST_CELL])
        return Text(shown + "…" * (len(value) > LONGEST_CELL))

    console = Console()
    is_wide = len(names) * 12 > console.width
    table = Table(
        *(Column(cell(name), overflow="fold") for name in names[: 2 if is_wide else None]), box=box.SQUARE
    )
    table.show_header = not is_wide
    for row in found[:MOST_ROWS]:
        for line in zip(names, row, strict=True) if is_wide else [row]:
            table.add_row(*map(cell, line))
        if is_wide:
            table.add_section()
    console.print(table)
    if len(found) > MOST_ROWS:
        typer.echo(f"These are the first {MOST_ROWS:,} rows. Pipe the command to get them all.")


def evaluation(document: dict[str, Any]) -> None:
    results = document["results"]
    for result in results:
        _exam(result)
    if document["robustness"]:
        names = ["model", "data", "kind", "strength", "roc_auc", "recall", "false_alarm_rate"]
        _table("Robustness", names, [[entry[name] for name in names] for entry in document["robustness"]])
    cells = {(r["model"], r["data"]): f"{r['roc_auc']:.3f}{'*' * r['has_seen_data']}" for r in results}
    models, datasets = (list(dict.fromkeys(key[part] for key in cells)) for part in (0, 1))
    matrix = [[model, *(cells.get((model, data)) for data in datasets)] for model in models]
    _table("AUC, by what each was trained on and tested on", ["", *datasets], matrix)
    if any(result["has_seen_data"] for result in results):
        typer.echo("* Trained on data of this name, so it is no test: see `train --held-out`.")
    typer.echo(f"Plots, galleries and evaluation.json: {document['output']}")


def _exam(result: dict[str, Any]) -> None:
    sizes = "{positives:,} forged, {negatives:,} authentic, {unscored:,} unscored, {groups:,} groups".format(
        **result
    )
    names = {"roc_auc": "AUC", "accuracy": "Accuracy"}
    names |= {f"recall_at_{rate}": f"Recall at {rate} false alarms" for rate in ("1%", "0.1%")}
    rows = [[title, result[name], *result["intervals"][name]] for name, title in names.items()]
    _table(f"{result['model']} on {result['data']}: {sizes}", ["", "value", "95% from", "to"], rows)
    if (negatives := result["negatives"]) < 1000:
        typer.echo(f"{negatives} authentic images cannot show a false-alarm rate below {1 / negatives:.2%}.")
    classes = {name: own for name, own in result["per_class"].items() if name != "accuracy"}
    report = [
        [name, own["precision"], own["recall"], own["f1-score"], int(own["support"])]
        for name, own in classes.items()
    ]
    _table("", ["class", "precision", "recall", "F1", "images"], report)
    if pixels := result["pixels"]:
        line = "Pixel F1 {f1:.3f}, IoU {iou:.3f}, mAP {map:.3f}, on {images:,} masks"
        typer.echo(f"{line.format(**pixels)}; {pixels['masks_not_counted']:,} could not be used")
    typer.echo()


def study(document: dict[str, Any]) -> None:
    def spread(entry: dict[str, Any], name: str) -> str:
        deviation = entry[f"{name}_std"]
        return _text(entry[f"{name}_mean"]) + ("" if deviation is None else f" ± {deviation:.3f}")

    axes, figures = list(document["runs"][0]["cell"]), ["accuracy", "auc", "f1"]
    names = [*axes, "measured_on", "repeats"]
    rows = [
        [*(entry[name] for name in names), *(spread(entry, name) for name in figures)]
        for entry in document["means"]
    ]
    _table("Means and deviations", [*names, *figures], rows)
    tests = [test for test in document["tests"] if test["p"] is not None]
    passing = [sum(test[name] < SIGNIFICANT for test in tests) for name in ("p", "p_holm")]
    typer.echo(f"{len(tests)} paired t-tests: {passing[0]} with p < 0.05, {passing[1]} once corrected.")


def audit(found: Audit) -> None:
    total = found.labels.total()
    typer.echo(f"Images: {total:,}; unreadable: {counted(found.unreadable) or 'none'}")
    rows = []
    for label, count in found.labels.most_common():
        sizes = sorted(found.sizes.get(label, {}).items(), key=lambda each: -each[1])
        usual = counted({f"of {width}x{height}": count for (width, height), count in sizes[:2]})
        rest = f", {len(sizes) - 2} other sizes" if sizes[2:] else ""
        rows.append(
            [label, count, f"{count / total:.1%}", counted(found.formats.get(label, {})), usual + rest]
        )
    _table("Class balance", ["label", "images", "share", "formats", "sizes"], rows)
    typer.echo(f"Splits: {counted(found.splits) or 'none are given'}")
    repeats = {
        "Duplicates": found.identical,
        "Near-duplicates": found.alike,
        "Scenes with several images": found.scenes,
    }
    for title, own in repeats.items():
        crossing = f", {own.across_splits:,} that cross splits" if found.splits else ""
        sets = f"{own.sets:,} sets of {own.images:,} images"
        typer.echo(f"{title}: {sets}, {own.across_labels:,} with two labels{crossing}")
        if own.example and (own is not found.scenes or own.across_splits):
            typer.echo(f"  such as {', '.join(own.example)}")
    for line in (
        found.shortcut.lines()
        if found.shortcut
        else ["Metadata-only accuracy: too few labelled images to tell"]
    ):
        typer.echo(line)


def counted(counts: Mapping[str, int]) -> str:
    return ", ".join(f"{count:,} {name}" for name, count in counts.items())


def _table(title: str, names: Sequence[str], rows: Sequence[Sequence[Any]]) -> None:
    lines = [list(names), *([_text(value) for value in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    if title:
        typer.echo(title)
    for line in lines:
        typer.echo(f"  {'  '.join(map(str.ljust, line, widths))}".rstrip())


def _text(value: Any) -> str:
    return "-" if value is None else f"{value:.3f}" if isinstance(value, float) else str(value)
