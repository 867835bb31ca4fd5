"""The weight of false negatives in the segmentation loss."""

DICE_MISS_WEIGHT = 0.5
_RAISED_MISS_WEIGHT = 0.65
_MIN_TRAIN_COUNT = 20


def choose_miss_weight(recipe: str, train_count: int, *, has_empty_label: bool) -> float:
    """Return the Tversky weight of a false negative, against one minus that for a false positive.

    A network trained on few images under-segments others. If no label is empty, a higher weight corrects that.
    """
    is_raised = recipe != "paper" and train_count < _MIN_TRAIN_COUNT and not has_empty_label
    return _RAISED_MISS_WEIGHT if is_raised else DICE_MISS_WEIGHT
