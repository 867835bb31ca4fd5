"""Labels that each strategy needs: python benchmarks/active_learning.py DATA WORK [POOL ...]

WORK keeps the pools and the finished rounds, so the same command resumes. Each pool's runs are saved in RESULTS, and
the figure and the table of docs/active-learning.md are drawn from all that are there. With no POOL it only redraws.
"""

import argparse
import io
import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from statistics import mean

from PIL import Image
from pydantic import RootModel

import ctds
from ctds.pipeline.curves import Run, Summary, summarise
from ctds.pipeline.learning_curves import plot_curves
from ctds.pipeline.simulation import STEPS
from ctds.records import Record
from harness import print_table, spread
from pools import POOLS, open_pool

PAGE = Path(__file__).parents[1] / "docs" / "active-learning.md"
RESULTS = Path(__file__).with_suffix(".json")
STRATEGIES = ("default", "random", "foreground")


class Measured(Record):
    steps: int
    runs: list[Run]

    def strategies(self) -> list[str]:
        return list(dict.fromkeys(run.strategy for run in self.runs))


Results = RootModel[dict[str, Measured]]


def curve_rows(pool: str, measured: Measured) -> Iterator[Sequence[object]]:
    for name in measured.strategies():
        runs = [run for run in measured.runs if run.strategy == name]
        summary = summarise(measured.runs, name)
        cells = [spread([run.curve[: index + 1][-1].dice for run in runs], 2) for index in range(4)]
        empty = mean(run.curve[-1].empty for run in runs)
        yield pool, f"`{name}`", *cells, f"{empty:.0f} of {summary.rounds[-1].labels:.0f}", _corrected(runs)


def _corrected(runs: Sequence[Run]) -> str:
    """Over the run, and over the rounds in which a model made the pre-labels."""
    whole, first = (
        [sum(run.curve[at].corrected_pixels for run in runs), sum(run.curve[at].painted_pixels for run in runs)]
        for at in (-1, 0)
    )
    return f"{whole[0] / whole[1]:.2f} ({(whole[0] - first[0]) / (whole[1] - first[1]):.2f})"


def saving_row(pool: str, measured: Measured) -> Sequence[object]:
    def match(summary: Summary) -> str:
        if summary.baseline is None:
            return "not run"
        if (own := summarise(measured.runs, summary.baseline, summary.baseline).labels_to_match) is None:
            return "not learned"
        labels = summary.labels_to_match
        return f"{'never' if labels is None else f'{labels:.0f}'} (itself {own:.0f})"

    against = [summarise(measured.runs, "default", baseline) for baseline in STRATEGIES[1:]]
    gains = [f"{g.mean:+.3f} ({g.least:+.3f} to {g.most:+.3f})" for i in (1, -1) if (g := against[0].rounds[i].gain)]
    held_out = mean(run.val_images + run.test_images for run in measured.runs)
    return (
        pool,
        len({run.seed for run in measured.runs}),
        measured.steps,
        f"{held_out:.0f}",
        *map(match, against),
        *gains,
    )


def redraw(results: dict[str, Measured]) -> None:
    with redirect_stdout(io.StringIO()) as tables:
        header = ("Pool", "Seeds", "Steps a round", "Held out", "To match `random`", "To match `foreground`")
        print_table((*header, "Gain on `random` at 40", "At 80"), (saving_row(*item) for item in results.items()))
        print()
        header = ("Pool", "Strategy", "Dice at 20", "40", "60", "80", "Empty picks", "Corrected")
        print_table(header, (row for item in results.items() for row in curve_rows(*item)))
    print(tables.getvalue())
    page = re.sub(r"(?s)(?<=<!-- results -->\n).*(?=<!-- end -->)", tables.getvalue(), PAGE.read_text(encoding="utf-8"))
    PAGE.write_text(page, encoding="utf-8")
    panels = {pool: [summarise(each.runs, name) for name in each.strategies()] for pool, each in results.items()}
    Image.open(io.BytesIO(plot_curves(panels))).quantize(64).save(PAGE.with_suffix(".png"), optimize=True)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("data", type=Path)
    parser.add_argument("work", type=Path)
    parser.add_argument("pools", nargs="*", metavar="POOL", help=", ".join(POOLS))
    parser.add_argument("--steps", type=int, default=STEPS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--strategy", action="append", default=[], help="in place of foreground; random runs no third")
    options = parser.parse_args()
    if unknown := set(options.pools) - set(POOLS):
        parser.error(f"unknown pool {min(unknown)}")
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
    strategies = [*STRATEGIES[:2], *(options.strategy or STRATEGIES[2:])]
    results = Results.model_validate_json(RESULTS.read_bytes()).root if RESULTS.is_file() else {}
    for pool in options.pools:
        with open_pool(pool, options.data, options.work) as project:
            runs = ctds.simulate(project, strategies, seeds=options.seeds, steps=options.steps).runs
        results[pool] = Measured(steps=options.steps, runs=runs)
        RESULTS.write_text(Results(results).model_dump_json() + "\n", encoding="utf-8")
    redraw({pool: results[pool] for pool in POOLS if pool in results})


if __name__ == "__main__":
    main()
