"""A row of charts, saved as one picture."""

import io
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from matplotlib import rc_context
from matplotlib.figure import Figure

Save = Callable[[bytes], Any]  # Takes the PNG.


@contextmanager
def charts(save: Save, titles: Sequence[str]) -> Iterator[Sequence[Any]]:
    with rc_context({"text.parse_math": False}):  # A dataset's name may hold a dollar sign.
        figure = Figure((4.4 * len(titles), 4), layout="constrained")
        axes = figure.subplots(1, len(titles), squeeze=False)[0]
        yield list(axes)
        for chart, title in zip(axes, titles, strict=True):
            chart.set_title(title)
            chart.grid(alpha=0.3)
            if chart.get_legend_handles_labels()[0]:
                chart.legend(fontsize="small")
        content = io.BytesIO()
        figure.savefig(content, format="png", dpi=110)
    save(content.getvalue())
