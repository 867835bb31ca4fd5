"""Pictures of simulated learning curves."""

import io
from collections.abc import Mapping, Sequence

from matplotlib import rc_context
from matplotlib.figure import Figure

from ctds.pipeline.curves import Summary
from ctds.reporting.style import SETTINGS, STYLES


@rc_context(SETTINGS)
def plot_curves(panels: Mapping[str, Sequence[Summary]]) -> bytes:
    """A PNG with a panel for each title: each strategy's mean, in a band from its worst seed to its best."""
    names = list(dict.fromkeys(summary.strategy for summaries in panels.values() for summary in summaries))
    columns, rows = min(len(panels), 2), (len(panels) + 1) // 2
    figure = Figure(figsize=(2 + 3.5 * columns, 1 + 2.7 * rows), dpi=100)
    lines = {}
    for number, (title, summaries) in enumerate(panels.items(), 1):
        axes = figure.add_subplot(rows, columns, number)
        for summary in summaries:
            colour, marker = STYLES[names.index(summary.strategy) % len(STYLES)]
            labels, dice = [step.labels for step in summary.rounds], [step.dice for step in summary.rounds]
            (lines[summary.strategy],) = axes.plot(labels, [d.mean for d in dice], color=colour, marker=marker)
            axes.fill_between(labels, [d.least for d in dice], [d.most for d in dice], color=colour, alpha=0.13, lw=0)
        axes.set(title=title, xlabel="Training labels", ylabel="Test Dice")
    figure.legend(lines.values(), lines.keys(), loc="outside lower center", ncols=3)
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png")
    return buffer.getvalue()
