"""Ranking the labels that are probably wrong."""

from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from statistics import quantiles

from pydantic import ValidationError

from ctds.annotation.protocol import Annotator
from ctds.errors import InputError, ProjectError
from ctds.io import atomic
from ctds.records import Record, Split
from ctds.splitting import assignment
from ctds.storage.images import Entry
from ctds.storage.project import Project
from ctds.storage.store import digest

STEPS = 600
FEWEST_TRACES = 3
HASTY_SECONDS = 3.0
_FILE = "audit.json"


class Suspect(Record):
    source: str
    score: float
    """From 0 to 1. It orders the labels, and is no probability."""
    reason: str
    id: str
    mask: str
    """The hash of the label that was judged."""
    split: Split
    """For a group with no role yet, the one that `split` would give it."""
    held_out: bool
    model_free: bool
    """A check that uses no model found fault with it."""


class Audit(Record):
    suspects: list[Suspect]
    """Every label, worst first."""
    created: datetime
    steps: int
    state: str
    """Names the labels and settings that it was made from."""
    pushed: tuple[str, ...] = ()
    """The sources of the images that went back for review."""
    url: str | None = None


def audit(
    project: Project,
    *,
    steps: int = STEPS,
    seed: int = 0,
    push: int = 0,
    recheck: int = 0,
    annotator: Annotator | None = None,
) -> Audit:
    """Judge each label by a model that did not train on it. While no label changes, the last ranking stands.

    `push` sends that many of the worst training labels back for review. `recheck` sends that many held-out images to
    be painted again blind, chosen without a model.
    """
    if steps < 1:
        raise InputError(f"steps must be at least 1, got {steps}.")
    if push < 0 or recheck < 0:
        raise InputError(f"push and recheck must be non-negative, got push={push}, recheck={recheck}.")
    entries = project.images.labelled()
    planned = assignment.plan(project, project.images.all(), unlabelled=False)
    splits = {entry.id: entry.role or planned[entry.group] for entry in entries}
    labels = [(e.id, e.bits, e.label and e.label.number, e.group, splits[e.id]) for e in entries]
    state = digest(repr((labels, project.exclusions(entries), project.config.classes, steps, seed)).encode())
    result = last_audit(project)
    if result is None or result.state != state:
        suspects = _rank(project, entries, splits, steps, seed)
        result = Audit(suspects=suspects, created=datetime.now(UTC), steps=steps, state=state)
        atomic.write_bytes(project.cache / _FILE, result.model_dump_json().encode())
    if not (push or recheck):
        return result
    from ctds.label_quality.review import send_back

    assignment.fix(project, planned)
    pushed, url = send_back(project, result.suspects, push, recheck, annotator)
    return result.model_copy(update={"pushed": tuple(pushed), "url": url})


def last_audit(project: Project) -> Audit | None:
    """The last ranking, less the labels that have changed or gone since. It trains nothing."""
    try:
        last = Audit.model_validate_json((project.cache / _FILE).read_bytes())
    except FileNotFoundError, ValidationError:
        return None
    now = {entry.id: entry.label.mask for entry in project.images.labelled() if entry.label}
    return last.model_copy(update={"suspects": [each for each in last.suspects if now.get(each.id) == each.mask]})


def _rank(project: Project, entries: Sequence[Entry], splits: dict[str, Split], steps: int, seed: int) -> list[Suspect]:
    # An unreviewed prediction is ranked, but would teach the scoring models the errors that they are to find.
    train = [e for e in entries if splits[e.id] == "train" and e.label and e.label.provenance != "model"]
    areas = [entry.label.foreground for entry in train if entry.label and entry.label.foreground]
    if len(areas) < FEWEST_TRACES:
        raise ProjectError(
            f"an audit needs {FEWEST_TRACES} training labels that show a trace, and there are {len(areas)}. "
            "Predictions of a model do not count.\n"
            "Label more with `ctds prelabel`, or import masks with `ctds ingest IMAGES --labels MASKS`."
        )
    from ctds.label_quality.cross_prediction import judge_labels

    small, plain = quantiles(areas, n=4, method="inclusive")[0], _plain_faults(entries)
    train_ids = {entry.id for entry in train}
    others = [entry for entry in entries if entry.id not in train_ids]
    suspects = []
    for item, found in judge_labels(project, train, others, small, steps, seed):
        fault = plain.get(item.image)
        suspects.append(
            Suspect(
                source=item.source,
                score=round(0.5 + found.score / 2 if fault else found.score, 4),
                reason=f"{fault}; {found.reason}" if fault else found.reason,
                id=item.image,
                mask=item.label,
                split=splits[item.image],
                held_out=splits[item.image] != "train",
                model_free=fault is not None,
            )
        )
    return sorted(suspects, key=lambda each: (-each.score, each.source))


def _plain_faults(entries: Sequence[Entry]) -> dict[str, str]:
    """What needs no model to see."""
    faults = {}
    owners: defaultdict[str, dict[str, Entry]] = defaultdict(dict)
    for entry in entries:
        if entry.label and entry.label.foreground and entry.label.provenance != "model":
            owners[entry.label.mask][entry.group] = entry
    for entry in entries:
        label = entry.label
        assert label is not None
        if label.provenance == "model":
            faults[entry.id] = "a model's prediction that nobody has reviewed"
        elif twin := next((other for group, other in owners[label.mask].items() if group != entry.group), None):
            faults[entry.id] = f"the very mask of {twin.source}, which is another specimen"
        elif label.foreground and label.corrected == 0 and label.seconds is not None and label.seconds < HASTY_SECONDS:
            faults[entry.id] = f"its pre-label was accepted unchanged in {label.seconds:.1f} s"
    return faults
