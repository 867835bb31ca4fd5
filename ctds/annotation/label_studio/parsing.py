"""Converting a Label Studio annotation to a `Submission`."""

from collections.abc import Sequence
from typing import Any

from ctds.annotation.label_studio.cursor import RemoteTask
from ctds.annotation.label_studio.editor import PRELABEL_REGION_PREFIX
from ctds.annotation.label_studio.remote import Annotation
from ctds.annotation.protocol import Submission, Task, Verdict
from ctds.arrays import Mask
from ctds.errors import InputError
from ctds.label_formats.label import NO_TRACE, UNUSABLE
from ctds.label_formats.studio_results import results_to_mask


def parse_annotation(
    annotation: Annotation, task: Task, remote_task: RemoteTask, stored_names: Sequence[str], email: str | None
) -> Submission:
    verdict: Verdict = "label"
    mask, problem = None, ""
    results = annotation.result or []
    if annotation.was_cancelled:  # A skip still carries the whole pre-label.
        verdict = "skipped"
    elif _has_choice(results, UNUSABLE):
        verdict = "unusable"
    elif _is_bulk_accepted(annotation, remote_task):
        verdict, problem = "invalid", "the pre-label was accepted in bulk, and nobody has looked at it"
    else:
        try:
            mask = _parse_mask(results, task, stored_names)
        except InputError as error:
            verdict, problem = "invalid", str(error)
    return Submission(
        key=task.key,
        annotation=str(annotation.id),
        verdict=verdict,
        mask=mask,
        time=annotation.updated_at,
        annotator=email,
        seconds=annotation.lead_time,
        ground_truth=annotation.ground_truth,
        problem=problem,
        remote_id=remote_task.id,
        is_prelabelled=bool(remote_task.total_predictions) or _has_predicted_region(results),
    )


def _is_bulk_accepted(annotation: Annotation, remote_task: RemoteTask) -> bool:
    """The editor always records `lead_time`. Deleting a prediction clears its annotations' `parent_prediction`."""
    is_orphaned = not remote_task.total_predictions and _has_predicted_region(annotation.result or [])
    return annotation.lead_time is None and (annotation.parent_prediction is not None or is_orphaned)


def _has_predicted_region(results: Sequence[Any]) -> bool:
    return any(
        result.get("origin") in ("prediction", "prediction-changed")
        or str(result.get("id")).startswith(PRELABEL_REGION_PREFIX)
        for result in results
        if isinstance(result, dict)
    )


def _parse_mask(results: Sequence[Any], task: Task, stored_names: Sequence[str]) -> Mask:
    mask = results_to_mask(results, stored_names, task.width, task.height)
    has_foreground, is_no_trace = bool(mask.any()), _has_choice(results, NO_TRACE)
    if has_foreground and is_no_trace:
        raise InputError(f'"{NO_TRACE}" is ticked, but a region is painted too')
    if not (has_foreground or is_no_trace):  # A pre-label that failed to show gives the same empty result.
        raise InputError(f'nothing is painted, and "{NO_TRACE}" is not ticked')
    return mask


def _has_choice(results: Sequence[Any], choice: str) -> bool:
    for result in results:
        match result:
            case {"type": "choices", "value": {"choices": list(choices)}} if choice in choices:
                return True
    return False
