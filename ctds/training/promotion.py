"""Whether a new model replaces the current one. Only validation images have a say."""

from dataclasses import dataclass

FEWEST_TRACES = 5
"""Validation images that must show a trace before they may tune a threshold or turn a model down."""


@dataclass(frozen=True, slots=True)
class Verdict:
    promoted: bool
    gated: bool
    reason: str


def missing_gate(current: str | None, same_classes: bool, traces: int, *, is_leaked: bool = False) -> str | None:
    """Why the two models cannot be compared, if they cannot."""
    if current is None:
        return "there was no model before"
    if is_leaked:
        return f"{current} was trained on images that are now held out"
    if not same_classes:
        return "the classes have changed"
    if traces < FEWEST_TRACES:
        return f"{traces} validation images show a trace, and a comparison takes {FEWEST_TRACES}"
    return None


def judge(diverged: bool, no_gate: str | None, new: float | None, current: float | None) -> Verdict:
    """`new` and `current` are Dice on the same validation images. A tie goes to the newer."""
    if diverged:
        return Verdict(False, False, "training diverged")
    if no_gate:
        return Verdict(True, False, f"no gate: {no_gate}")
    new, current = new or 0, current or 0
    return Verdict(new >= current, True, f"validation Dice {new:.3f} against the current model's {current:.3f}")
