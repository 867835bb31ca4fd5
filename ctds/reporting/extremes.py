"""The best and the worst of a model's predictions."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from ctds.execution.parallel import imap
from ctds.inference.model_loading import load_project_model
from ctds.inference.predictions import Predictions
from ctds.io import atomic
from ctds.io.loading import load_image, load_label
from ctds.io.masks import encode_mask, read_mask
from ctds.metrics.counts import Counts, count
from ctds.metrics.scores import pooled_dice
from ctds.morphometry.growth_rates import sample_evenly
from ctds.records import Picture, Split
from ctds.reporting.tiles import Tile, error_layer, photo, window
from ctds.storage.cache import cache_path
from ctds.storage.project import Project
from ctds.storage.versions import Item

MAX_IMAGE_COUNT = 120
ROW_LENGTH = 4


@dataclass(frozen=True, slots=True)
class Extremes:
    split: Split
    compared: int
    total: int
    rows: dict[str, list[Tile]]


def find_extremes(project: Project, split_items: Sequence[Item]) -> Extremes:
    """Rank the current model's predictions for a sample of `split_items`, which share a split.

    Empty images have their own row: any false positive gives them a Dice of zero, so they would fill the worst.
    """
    items = sample_evenly(split_items, MAX_IMAGE_COUNT)
    examples, class_count = project.examples(items), len(project.config.classes)
    prediction_paths = _predict_masks(project, [example.picture for example in examples])

    def count_image(index: int) -> Counts:
        return count(read_mask(prediction_paths[index]), load_label(examples[index]), class_count, skeletons=False)

    indices = range(len(items))
    counts = list(imap(count_image, indices))
    dice = {index: pooled_dice([counts[index]]) or 0 for index in indices if counts[index].labelled}
    ranked = sorted(dice, key=dice.__getitem__)
    false_positives = [index for index in indices if index not in dice and counts[index].predicted]
    false_positives.sort(key=lambda index: -counts[index].predicted)
    worst = ranked[: min(len(ranked) // 2, ROW_LENGTH)]

    def create_tile(index: int) -> Tile:
        label, predicted = load_label(examples[index]), read_mask(prediction_paths[index])
        crop, confusion = window(label, predicted), counts[index].pixels
        empty_title = "Assumed empty" if items[index].provenance == "assumed_empty" else "No trace in the label"
        return Tile(
            title=f"Dice {dice[index]:.3f}" if index in dice else empty_title,
            photo=photo(load_image(examples[index].picture)[crop]),
            layer=error_layer(label[crop], predicted[crop]),
            source=items[index].source,
            note=f"{confusion[1:, 0].sum():,} px missed, {confusion[0, 1:].sum():,} px false",
        )

    rows = {
        "Best": ranked[len(worst) :][::-1][:ROW_LENGTH],
        "Worst": worst,
        "False alarms on empty images": false_positives[:ROW_LENGTH],
    }
    tiles = {title: list(imap(create_tile, row)) for title, row in rows.items() if row}
    return Extremes(items[0].split, len(items), len(split_items), tiles)


def _predict_masks(project: Project, image_sources: Sequence[Picture]) -> list[Path]:
    """Return cached masks with no exclusion applied: as in `evaluate`, the label alone carries its version's."""
    cache_directory = Predictions(project).folder / "unexcluded"
    paths = [
        cache_path(cache_directory, source.path.name, source.bits, source.enhanced).with_suffix(".png")
        for source in image_sources
    ]
    if jobs := [(source, path) for source, path in zip(image_sources, paths, strict=True) if not path.is_file()]:
        from ctds.models.device import one_thread_each

        segmenter = load_project_model(project, project.models.resolve())

        def write_mask(job: tuple[Picture, Path]) -> None:
            source, path = job
            atomic.write_bytes(
                path, encode_mask(segmenter.predict(load_image(source), enhanced=source.enhanced).mask())
            )

        with one_thread_each():
            list(imap(write_mask, jobs, "Predicting"))
    return paths
