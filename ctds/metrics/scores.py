"""Scores from pooled pixel counts, at the image's full size and with no tolerance.

Model cards hold these records and `ctds status` reads them, so numpy loads only when something is scored.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from pydantic import Field

from ctds.records import Record

if TYPE_CHECKING:
    from ctds.metrics.counts import Confusion, Counts

MIN_GROUPS = 8
"""With fewer groups than this, a bootstrap interval is far too narrow to trust."""
RESAMPLES = 2000


class Overlap(Record):
    """How one region agrees with its label. A score whose denominator is zero is null."""

    dice: float | None
    iou: float | None
    recall: float | None
    miou: float | None = Field(description="Mean of the IoU of the region and of the rest.")
    pa: float | None = Field(description="Pixel accuracy.")
    cpa: float | None = Field(description="Class pixel accuracy, which is precision.")
    cldice: float | None = Field(description="Centreline Dice (Shit et al., CVPR 2021).")


class Scores(Overlap):
    """Trace of any class against background, and each class against the rest."""

    by_class: dict[str, Overlap]
    images: int
    groups: int
    empty_images: int = Field(description="Images whose label shows no trace.")
    false_alarm_rate: float | None = Field(description="Share of the empty images in which any pixel is predicted.")
    interval: tuple[float, float] | None = Field(description="95% interval of Dice, from a bootstrap over groups.")


def score(counts: Sequence[Counts], groups: Sequence[str], classes: Sequence[str]) -> Scores:
    """Pool the counts of some images. `groups` names the group of each."""
    import numpy as np

    size = len(classes) + 1
    stacked = np.array([(c.pixels, c.along_label, c.along_prediction) for c in counts], np.int64)
    pooled = stacked.reshape(len(counts), 3, size, size).sum(axis=0)
    alarms = [c.predicted > 0 for c in counts if not c.labelled and c.pixels.any()]
    return Scores(
        **_overlap(pooled, slice(1, None)).model_dump(),
        by_class={name: _overlap(pooled, slice(index, index + 1)) for index, name in enumerate(classes, 1)},
        images=len(counts),
        groups=len(set(groups)),
        empty_images=len(alarms),
        false_alarm_rate=_ratio(sum(alarms), len(alarms)),
        interval=dice_interval(counts, groups),
    )


def pooled_dice(counts: Sequence[Counts]) -> float | None:
    """Dice of trace against background."""
    return _ratio(sum(map(_twice_common, counts)), sum(c.labelled + c.predicted for c in counts))


def dice_interval(
    counts: Sequence[Counts], groups: Sequence[str], minus: Sequence[Counts] | None = None
) -> tuple[float, float] | None:
    """The 95% percentile interval of pooled Dice, resampling whole groups.

    With `minus`, another model's counts on the same images, it is the interval of the paired difference.
    Null unless `MIN_GROUPS` groups show a trace, since the others say nothing of how well traces are found.
    """
    import numpy as np

    if len({group for c, group in zip(counts, groups, strict=True) if c.labelled}) < MIN_GROUPS:
        return None
    names, member = np.unique(groups, return_inverse=True)
    models = [counts] if minus is None else [counts, minus]
    terms = np.zeros((len(names), len(models), 2))
    np.add.at(
        terms,
        member,
        [[(_twice_common(c), c.labelled + c.predicted) for c in image] for image in zip(*models, strict=True)],
    )
    # The seed is fixed so that a published interval can be printed again.
    rng = np.random.default_rng(0)
    sums = np.array([terms[rng.integers(len(names), size=len(names))].sum(axis=0) for _ in range(RESAMPLES)])
    sums = sums[(sums[..., 1] > 0).all(axis=1)]
    dice = sums[..., 0] / sums[..., 1]
    low, high = np.percentile(dice[:, 0] - dice[:, 1:].sum(axis=1), [2.5, 97.5])
    return float(low), float(high)


def _twice_common(counts: Counts) -> int:
    return 2 * int(counts.pixels[1:, 1:].sum())


def _overlap(pooled: Confusion, region: slice) -> Overlap:
    pixels, along_label, along_prediction = pooled
    hit = int(pixels[region, region].sum())
    missed, false = int(pixels[region].sum()) - hit, int(pixels[:, region].sum()) - hit
    rest = int(pixels.sum()) - hit - missed - false
    iou, rest_iou = _ratio(hit, hit + missed + false), _ratio(rest, rest + missed + false)
    return Overlap(
        dice=_ratio(2 * hit, 2 * hit + missed + false),
        iou=iou,
        recall=_ratio(hit, hit + missed),
        miou=None if iou is None or rest_iou is None else (iou + rest_iou) / 2,
        pa=_ratio(hit + rest, hit + rest + missed + false),
        cpa=_ratio(hit, hit + false),
        cldice=_harmonic_mean(
            _ratio(along_label[region, region].sum(), along_label[region].sum()),
            _ratio(along_prediction[region, region].sum(), along_prediction[:, region].sum()),
        ),
    )


def _harmonic_mean(one: float | None, other: float | None) -> float | None:
    if one is None and other is None:
        return None
    return 2 * one * other / (one + other) if one and other else 0.0


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None
