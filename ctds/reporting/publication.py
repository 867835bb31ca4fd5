"""Whether the current model's scores can be published. Every section of the report follows this one decision."""

from collections.abc import Sequence
from dataclasses import dataclass

from ctds.evaluation.fold_planning import get_max_fold_count
from ctds.records import SPLITS, Split
from ctds.splitting.held_out import explain_withheld_score
from ctds.storage.images import Entry
from ctds.storage.models import ModelCard
from ctds.storage.versions import Version

_PREFERRED_FOLD_COUNT = 5


@dataclass(frozen=True, slots=True)
class ScoreStatus:
    shown_splits: list[Split]
    is_leaked: bool
    """There is a test score, and a leak invalidates it."""
    withheld_reason: str | None
    """Why there is no test score."""
    fold_count: int | None
    """A number of folds that `evaluate --folds` accepts, if the test score is missing or has no interval."""


def select_shown_splits(card: ModelCard, version: Version, images: Sequence[Entry]) -> list[Split]:
    """Return the splits that have a score on `card` which the current groups of `images` do not withhold."""
    return [
        split for split in SPLITS[1:] if getattr(card, split) and not explain_withheld_score(version, split, images)
    ]


def assess_scores(
    card: ModelCard, version: Version, images: Sequence[Entry], leaked_splits: Sequence[Split], *, has_leaks: bool
) -> ScoreStatus:
    """`leaked_splits` are those recorded for `card`, and `has_leaks` says that the project fails the leak check."""
    shown_splits = select_shown_splits(card, version, images)
    withheld_reason = None
    if "test" not in shown_splits:
        withheld_reason = explain_withheld_score(version, "test", images) or "Run `ctds retrain` to obtain one."
    is_rough = not (card.test and card.test.interval and "test" in shown_splits)
    fold_count = min(_PREFERRED_FOLD_COUNT, get_max_fold_count(images)) if is_rough and not has_leaks else 0
    return ScoreStatus(
        shown_splits=shown_splits,
        is_leaked="test" in shown_splits and (has_leaks or "test" in leaked_splits),
        withheld_reason=withheld_reason,
        fold_count=fold_count or None,
    )
