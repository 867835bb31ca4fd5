"""Which labels can score a cross-validation, and how many folds they allow."""

from collections.abc import Sequence

from ctds.errors import InputError, ProjectError
from ctds.splitting.held_out import describe_unresolved, find_unresolved_groups
from ctds.splitting.stratification import FEWEST_GROUPS
from ctds.storage.images import Entry


def select_scorable_images(images: Sequence[Entry]) -> list[Entry]:
    """Return the images of resolved groups whose label no model chose or shaped. `images` holds whole groups."""
    unresolved_groups = find_unresolved_groups(images)
    return [i for i in images if i.label and i.label.independent and i.group not in unresolved_groups]


def get_max_fold_count(images: Sequence[Entry]) -> int:
    """Return the largest number of folds that `check_fold_count` accepts, or 0 if it accepts none."""
    group_count = _count_scorable_groups(images)
    return group_count if group_count >= FEWEST_GROUPS else 0


def check_fold_count(fold_count: int, images: Sequence[Entry]) -> None:
    """Raise unless each of `fold_count` folds can hold a scorable group that shows a trace."""
    if fold_count < 2:
        raise InputError(f"folds must be at least 2, got {fold_count}.")
    if fold_count <= (max_fold_count := get_max_fold_count(images)):
        return
    group_count = _count_scorable_groups(images)
    advice = f"Use --folds {max_fold_count}, or label" if max_fold_count else "Label"
    advice += " more with `ctds prelabel --strategy random --blind`."
    if dependent_count := sum(not image.label.independent for image in images if image.label):
        advice = f"{dependent_count} labels were chosen, begun or made by a model, and cannot score one. {advice}"
    if find_unresolved_groups(images):
        advice = describe_unresolved(images)
    raise ProjectError(
        f"{fold_count} folds need {max(fold_count, FEWEST_GROUPS)} specimens with a trace that was imported or "
        f"annotated blind, and there {'is' if group_count == 1 else 'are'} {group_count}.\n{advice}"
    )


def _count_scorable_groups(images: Sequence[Entry]) -> int:
    return len({image.group for image in select_scorable_images(images) if image.trace_share})
