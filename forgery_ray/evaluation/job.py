"""The `evaluate` job: tables and pictures from finished runs, without scoring again."""

import json
import logging
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from typing import Any

from sklearn.metrics import roc_auc_score

from forgery_ray import storage
from forgery_ray.errors import UsageError
from forgery_ray.evaluation import plots
from forgery_ray.evaluation.exams import Exam, exams_of
from forgery_ray.runs.output import RunOutput
from forgery_ray.runs.summary import RunSummary
from forgery_ray.settings import EvaluateSettings

log = logging.getLogger(__name__)

FORMAT_VERSION = 1


def run_evaluation(settings: EvaluateSettings) -> dict[str, Any]:
    output = settings.output or storage.join(settings.runs[0], "evaluation")
    exams, robustness = list[Exam](), list[dict[str, Any]]()
    with storage.as_usage_error():
        storage.check_can_be_folder(output)
        seen = Counter[tuple[str, str]]()
        summaries = {folder: RunOutput(folder).read_finished_summary() for folder in settings.runs}
        names = _column_names(summary.settings["input"] for summary in summaries.values())
        for folder, summary in summaries.items():
            name = names[summary.settings["input"]]
            own = [_told_apart(replace(exam, data=name), seen) for exam in exams_of(folder, summary)]
            if not own:
                raise UsageError(
                    f"{folder} needs images labelled authentic, and forged ones, to be evaluated."
                )
            exams += own
            robustness += _robustness(folder, summary, own)

    pictures, results = [], [exam.figures() for exam in exams]

    def saver(name: str) -> plots.Save:
        pictures.append(name)
        return lambda content: storage.write_bytes(storage.join(output, name), content)

    for detector in dict.fromkeys(exam.detector for exam in exams):
        plots.draw_curves(saver(f"curves-{detector}.png"), [e for e in exams if e.detector == detector])
    if robustness:
        plots.draw_robustness(saver("robustness.png"), robustness)
    for number, (exam, result) in enumerate(zip(exams, results, strict=True), 1):
        name = f"gallery-{number}-{exam.detector}.png"
        result["gallery"] = name if plots.draw_gallery(storage.join(output, name), exam) else None
    document = {
        "format_version": FORMAT_VERSION,
        "output": output,
        "results": results,
        "robustness": robustness,
        "pictures": pictures,
    }
    storage.write_bytes(storage.join(output, "evaluation.json"), json.dumps(document, indent=2).encode())
    return document


def _column_names(inputs: Iterable[str]) -> dict[str, str]:
    """Short names, unless two inputs share one."""
    short = {location: storage.short_name(location) for location in inputs}
    uses = Counter(short.values())
    return {location: name if uses[name] == 1 else location for location, name in short.items()}


def _told_apart(exam: Exam, seen: Counter[tuple[str, str]]) -> Exam:
    """Two runs of one set of weights on one input must not share a cell of the matrix."""
    seen[exam.model, exam.data] += 1
    count = seen[exam.model, exam.data]
    return exam if count == 1 else replace(exam, model=f"{exam.model} {count}")


def _robustness(folder: str, summary: RunSummary, unaltered: Sequence[Exam]) -> Iterator[dict[str, Any]]:
    plain = {exam.detector: exam for exam in unaltered}
    files = storage.walk(storage.join(folder, "robustness"))
    for own_folder in (uri.removesuffix("/run.json") for uri in files if uri.endswith("/run.json")):
        own = RunOutput(own_folder).read_finished_summary()
        if own.model_version != f"{summary.model_version}+{own.alteration}":
            log.warning("%s is from other models, and is left out.", own_folder)
            continue
        kind, _, strength = str(own.alteration).partition(":")
        for exam in exams_of(own_folder, own):
            if before := plain.get(exam.detector):
                yield {
                    "model": before.model,
                    "data": before.data,
                    "kind": kind,
                    "strength": float(strength),
                    "roc_auc": float(roc_auc_score(exam.forged, exam.scores)),
                    "unaltered_roc_auc": float(roc_auc_score(before.forged, before.scores)),
                    "recall": float(exam.raised[exam.forged].mean()),
                    "false_alarm_rate": float(exam.raised[~exam.forged].mean()),
                }
