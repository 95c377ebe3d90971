"""`report.html`: one file that loads nothing, with a run's figures and its review queue."""

import base64
import hashlib
import itertools
import json
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import duckdb
import jinja2

from forgery_ray import storage
from forgery_ray.errors import JobFailed
from forgery_ray.labels import QUEUE_COLUMN
from forgery_ray.reporting.review_queue import File, review_queue
from forgery_ray.runs.database import verdicts_of
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.summary import RunSummary
from forgery_ray.settings import ReportSettings

PAGE = Path(__file__).with_name("page")
BINS = 25
FIRST_ALIKE = 4
MEMORY_LIMIT = "1GB"


def run_report(settings: ReportSettings) -> str:
    output = RunOutput(settings.run)
    with storage.as_usage_error():
        write_report(output, output.read_existing_summary(), settings.thumbnails)
    return output.report_uri


def write_report(output: RunOutput, summary: RunSummary, with_thumbnails: bool = False) -> None:
    try:
        with verdicts_of(output, memory_limit=MEMORY_LIMIT, threads=2) as database:
            histograms, errors = _histograms(database, summary), _errors(database)
            queue = review_queue(database)
    except duckdb.Error as error:
        raise JobFailed(f"The rows of {output.folder} could not be read: {error}") from error
    shown = Counter[str]()
    for file in itertools.chain(*queue.entries):
        shown[file["verdict"]] += file["uploads"]
    pictures = _pictures(queue.entries, summary, output) if with_thumbnails else {}
    script = "".join((PAGE / f"{name}.js").read_text("utf-8") for name in ("base", "decisions", "queue"))
    templates = jinja2.Environment(
        loader=jinja2.FileSystemLoader(PAGE), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    page = templates.get_template("report.html").render(
        summary=summary,
        name=storage.short_name(output.folder),
        histograms=histograms,
        errors=errors,
        raised_shown=shown["flag"] + shown["review"],
        passes_shown=shown["pass"],
        **_measured(output, summary),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
        queue={
            "run": output.folder,
            "queueColumn": QUEUE_COLUMN,
            "ownColumns": queue.own_columns,
            "thresholds": {name: about.thresholds.model_dump() for name, about in summary.detectors.items()},
            "groups": queue.entries,
            "pictures": pictures,
        },
    )
    storage.write_bytes(output.report_uri, page.encode(errors="backslashreplace"), output.write_seconds)


def _histograms(database: duckdb.DuckDBPyConnection, summary: RunSummary) -> list[dict[str, Any]]:
    lines = {"forgery": {"review": 0.5}}
    lines |= {
        name: about.thresholds.model_dump(exclude_none=True) for name, about in summary.detectors.items()
    }
    bins = ", ".join(
        f"histogram(least(floor({name}_score * {BINS}), {BINS - 1})::INT) FILTER ({name}_score IS NOT NULL)"
        for name in lines
    )
    (found,) = database.execute(f"SELECT {bins} FROM verdicts").fetchall()
    return [
        {"name": f"{name}_score", "lines": own, "counts": [(counts or {}).get(n, 0) for n in range(BINS)]}
        for (name, own), counts in zip(lines.items(), found, strict=True)
    ]


def _errors(database: duckdb.DuckDBPyConnection) -> list[tuple]:
    return database.execute(
        """
        SELECT error_code, count(*) AS images, left(min(uri), 500), left(arg_min(error, uri), 500)
        FROM verdicts WHERE status = 'error' GROUP BY error_code ORDER BY images DESC, error_code
        """
    ).fetchall()


def _measured(output: RunOutput, summary: RunSummary) -> dict[str, Any]:
    if not (summary.counts.labels and storage.is_file(output.metrics_uri)):
        return {"metrics": {}, "curves": []}
    # scikit-learn and matplotlib are slow to import.
    from forgery_ray.evaluation import exams, metrics, plots

    curves = list[str]()
    if own := list(exams.exams_of(output.folder, summary, metrics.COLUMNS)):
        plots.draw_curves(lambda png: curves.append(_embedded(png, "png")), own)
    return {"metrics": json.loads(storage.read_bytes(output.metrics_uri))["overall"], "curves": curves}


def _pictures(entries: Sequence[list[File]], summary: RunSummary, output: RunOutput) -> dict[str, dict]:
    from forgery_ray.reporting.thumbnails import thumbnails

    # One picture's many look-alikes must not take the room of all the others.
    files = [
        file
        for part in (slice(FIRST_ALIKE), slice(FIRST_ALIKE, None))
        for entry in entries
        for file in entry[part]
    ]
    return {
        file["sha256"]: {"fault": drawn}
        if isinstance(drawn, str)
        else {"image": _embedded(drawn[0], "webp"), "evidence": _embedded(drawn[1], "webp")}
        for file, drawn in zip(files, thumbnails(files, summary, output.folder), strict=False)
    }


def _embedded(content: bytes, kind: str) -> str:
    return f"data:image/{kind};base64,{base64.b64encode(content).decode()}" if content else ""
