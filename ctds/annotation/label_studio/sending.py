"""Uploading tasks to Label Studio."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from ctds.annotation.label_studio import editor
from ctds.annotation.label_studio.cursor import group_by_key
from ctds.annotation.label_studio.remote import MODEL_VERSION, Remote
from ctds.annotation.protocol import Task
from ctds.execution.parallel import imap
from ctds.execution.progress import stage
from ctds.imaging.ahe import enhance
from ctds.io.images import encode_jpeg
from ctds.io.loading import load_image
from ctds.io.masks import read_mask
from ctds.label_formats.brush import encode_brush
from ctds.records import Ahe

# The server takes 100 files and 250 MB a request. Smaller batches bound memory, and encode while others upload.
_MIN_BATCH_TASKS, _MAX_BATCH_TASKS = 4, 50
_MAX_BATCH_PIXELS = 32_000_000
_ENHANCED_JPEG_QUALITY = 95
_ORIGINAL_JPEG_QUALITY = 85


@dataclass(frozen=True, slots=True)
class _EncodedTask:
    """Its images are upright, 8-bit and without EXIF, so a browser shows the mask's own pixels."""

    task: Task
    enhanced: bytes
    original: bytes
    predictions: list[dict[str, Any]]

    def get_files(self) -> list[tuple[str, bytes]]:
        return [(f"{self.task.key}.jpg", self.enhanced), (f"{self.task.key}-original.jpg", self.original)]

    def to_json(self, image_url: str, original_url: str) -> dict[str, Any]:
        task = self.task
        data = {"file": task.source, "reason": task.reason, "round": task.round, "key": task.key}
        return {"data": {"image": image_url, "original": [original_url]} | data, "predictions": self.predictions}


def send_tasks(remote: Remote, tasks: Sequence[Task], stored_names: Sequence[str], ahe: Ahe) -> None:
    """Create the `tasks` that the server lacks, and add the pre-labels that its unanswered ones lack."""
    copies = group_by_key(remote.list_tasks())
    for task in tasks:
        for copy in copies.get(task.key, ()):
            if not (copy.is_answered or copy.total_predictions):
                remote.add_predictions(copy.id, encode_predictions(task, stored_names))

    queue = _sort_for_queue([task for task in tasks if task.key not in copies])
    with stage("Sending to Label Studio", len(queue)) as update_progress:
        sent_count = 0
        for batch in imap(lambda batch: [_encode_task(t, stored_names, ahe) for t in batch], _split_batches(queue)):
            urls = remote.upload_files([file for encoded in batch for file in encoded.get_files()])
            if not sent_count:
                # The editor accepts a pre-label whose image failed to load, so check that images do load.
                remote.client.request("GET", urls[0], is_origin_relative=True)
            remote.import_tasks([encoded.to_json(*urls[2 * i : 2 * i + 2]) for i, encoded in enumerate(batch)])
            sent_count += len(batch)
            update_progress(sent_count)


def _sort_for_queue(tasks: Sequence[Task]) -> list[Task]:
    """Sort by round, the least confident first. Blind tasks are spread evenly through their round."""
    subsets: dict[tuple[int, bool], list[Task]] = defaultdict(list)
    for task in sorted(tasks, key=lambda task: task.confidence):
        subsets[task.round, task.prelabel is None].append(task)
    positions = {
        task.key: (round_number, (rank + is_blind / 2) / len(subset))
        for (round_number, is_blind), subset in subsets.items()
        for rank, task in enumerate(subset)
    }
    return sorted(tasks, key=lambda task: positions[task.key])


def _split_batches(tasks: Sequence[Task]) -> Iterator[list[Task]]:
    """The first batches are small, so that the server has work at once."""
    batch: list[Task] = []
    for index, task in enumerate(tasks):
        max_size = min(max(index // 3, _MIN_BATCH_TASKS), _MAX_BATCH_TASKS)
        if batch and (len(batch) >= max_size or sum(t.width * t.height for t in [*batch, task]) > _MAX_BATCH_PIXELS):
            yield batch
            batch = []
        batch.append(task)
    if batch:
        yield batch


def _encode_task(task: Task, stored_names: Sequence[str], ahe: Ahe) -> _EncodedTask:
    original = load_image(task.picture)
    enhanced = original if task.picture.enhanced else enhance(original, ahe)
    images = encode_jpeg(enhanced, _ENHANCED_JPEG_QUALITY), encode_jpeg(original, _ORIGINAL_JPEG_QUALITY)
    return _EncodedTask(task, *images, encode_predictions(task, stored_names))


def encode_predictions(task: Task, stored_names: Sequence[str]) -> list[dict[str, Any]]:
    """Return the task's pre-label as a list of one Label Studio prediction, or an empty list for a blind task."""
    if task.prelabel is None:
        return []
    mask = read_mask(task.prelabel)
    regions = [
        {
            "id": f"{editor.PRELABEL_REGION_PREFIX}{class_index}",
            "type": "brushlabels",
            "from_name": editor.BRUSH,
            "to_name": editor.IMAGE,
            "original_width": task.width,
            "original_height": task.height,
            "image_rotation": 0,
            "value": {"format": "rle", "rle": encode_brush(pixels), "brushlabels": [name]},
        }
        for class_index, name in enumerate(stored_names, 1)
        if (pixels := mask == class_index).any()
    ]
    return [{"model_version": MODEL_VERSION, "score": task.confidence, "result": regions}]
