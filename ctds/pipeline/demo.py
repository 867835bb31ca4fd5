"""The whole loop on generated traces, with a simulated annotator."""

import logging
from collections.abc import Mapping, Sequence
from itertools import product
from pathlib import Path

import numpy as np

from ctds.active_learning.prelabelling import prelabel
from ctds.annotation.oracle import Oracle
from ctds.annotation.protocol import Task
from ctds.annotation.synchronisation import pull
from ctds.arrays import Mask
from ctds.datasets.ingestion.ingest import ingest
from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.imaging.contact_sheet import contact_sheet
from ctds.imaging.overlay import overlay
from ctds.inference.model_loading import load_project_model
from ctds.inference.scoring import count_errors
from ctds.io.frames import MEDIA_SUFFIXES
from ctds.io.images import encode_jpeg, encode_png
from ctds.io.loading import load_image, load_label
from ctds.io.masks import PALETTE, encode_mask, read_mask
from ctds.io.outputs import OutputWriter
from ctds.io.walk import find_files
from ctds.label_quality.audit import audit
from ctds.metrics.scores import pooled_dice
from ctds.pipeline.round import run_round
from ctds.records import CONFIG_FILE, DATA_DIRECTORY, Example, Record
from ctds.reporting.report import GENERATED, write_report
from ctds.reporting.wording import decimals
from ctds.storage.initialisation import init
from ctds.storage.project import PathLike, Project
from ctds.synthetic.specimens import KINDS, grow_specimen

log = logging.getLogger(__name__)

ROUNDS = 3
SPECIMENS = 20
BATCH = 20
_CARELESS_BATCH = 6
_SECONDS_APART = 120
_KIND = "demo"
_PHOTOS, _TRUTH = "photos", "true-masks"


class DemoRound(Record):
    round: int
    labels: int
    model: str
    """The current model at the end of the round."""
    dice: float | None
    """Of that model, on every frame of the test specimens, against the generator's masks."""


class Demo(Record):
    folder: str
    rounds: list[DemoRound]
    slips: list[str]
    """The images that were labelled wrongly on purpose, after the last round, for the audit to find."""
    contact_sheet: str
    report: str


def demo(
    folder: PathLike,
    *,
    minutes: float = 0.3,
    frames: int = 10,
    size: tuple[int, int] = (480, 384),
    overwrite: bool = False,
) -> Demo:
    """Make a project in the directory `folder` and run three rounds of `minutes` each, an audit and the report.

    The directory must be new or empty. With `overwrite` it may hold other files, but no project.
    """
    root = Path(folder)
    if (root / CONFIG_FILE).exists() or (root / DATA_DIRECTORY).exists():
        raise InputError(f"{root} is not empty: it holds a project. Give the demo a new directory: `ctds demo DIR`.")
    if not overwrite and root.exists() and any(root.iterdir()):
        raise InputError(f"{root} is not empty. Give the demo a new directory, or pass --overwrite.")
    _write_specimens(root, frames, size, overwrite)
    with init(root, KINDS) as project:
        project.catalogue.set_setting(GENERATED, "yes")
        ingested = ingest(project, root / _PHOTOS, time_pattern="at-%ss")
        log.info("Generated %d frames of %d specimens.", ingested.added, ingested.groups)
        truth = {entry.id: (root / _TRUTH / entry.relative).with_suffix(".png") for entry in project.images.all()}
        annotator = Oracle(lambda task: read_mask(truth[task.image]))
        rounds = []
        for number in range(1, ROUNDS + 1):
            card = run_round(project, annotator, BATCH, minutes=minutes).card
            test = [entry for entry in project.images.all() if entry.role == "test"]
            examples = [Example(p, truth[e.id], e.group) for e, p in zip(test, project.pictures(test), strict=True)]
            model = project.models.resolve()
            dice = pooled_dice(count_errors(load_project_model(project, model), examples, skeletons=False))
            rounds.append(DemoRound(round=number, labels=sum(card.counts.values()), model=model, dice=dice))
            log.info("Round %d of %d is done.", number, ROUNDS)
        slips = _label_carelessly(project, truth)
        # Steps in proportion to a round's keep the audit as short on a slow machine.
        audit(project, steps=card.steps // 2 + 1)
        sheet = root / "contact-sheet.png"
        with OutputWriter(_KIND, project.id, overwrite=overwrite) as writer:
            writer.write_bytes(sheet, _render_contact_sheet(project, examples, rounds))
        report = write_report(project, root / "report.html", overwrite=overwrite)
    return Demo(folder=str(root), rounds=rounds, slips=slips, contact_sheet=str(sheet), report=report.out)


def _write_specimens(root: Path, frame_count: int, size: tuple[int, int], overwrite: bool) -> None:
    """Write generated photographs in a directory for each class and specimen, and their true masks beside them."""

    def get_name(specimen_index: int, frame_index: int) -> str:
        class_name = KINDS[specimen_index % len(KINDS)]
        return f"{class_name}/specimen-{specimen_index + 1:02d}/at-{frame_index * _SECONDS_APART:04d}s"

    def write_sequence(specimen_index: int) -> None:
        kind_index = specimen_index % len(KINDS)
        frames = grow_specimen(np.random.default_rng(specimen_index), KINDS[kind_index], frame_count, size)
        for frame_index, (image, trace) in enumerate(frames):
            name = get_name(specimen_index, frame_index)
            writer.write_bytes(root / _PHOTOS / f"{name}.jpg", encode_jpeg(image, 95))
            writer.write_bytes(root / _TRUTH / f"{name}.png", encode_mask(trace * np.uint8(kind_index + 1)))

    photo_names = {f"{get_name(*indices)}.jpg" for indices in product(range(SPECIMENS), range(frame_count))}
    for file in find_files([root / _PHOTOS], MEDIA_SUFFIXES) if (root / _PHOTOS).exists() else ():
        if str(file.relative) not in photo_names:
            raise InputError(f"{file.path} would be mixed with the generated photographs. Choose another directory.")
    with OutputWriter(_KIND, None, overwrite=overwrite, directory=root, content="source") as writer:
        list(imap(write_sequence, range(SPECIMENS), "Generating specimens"))


def _label_carelessly(project: Project, truth: Mapping[str, Path]) -> list[str]:
    """One more batch, in which one training mask is left empty and one is shifted. Returns their sources."""
    prelabel(project, _CARELESS_BATCH, annotator=Oracle(lambda task: read_mask(truth[task.image])))
    corrected = [task.image for task in project.tasks.all("out") if task.prelabel]
    traced = [image for image in corrected if read_mask(truth[image]).any()]

    def paint(task: Task) -> Mask:
        mask = read_mask(truth[task.image])
        if task.image in traced[:1]:
            return np.zeros_like(mask)
        return np.roll(mask, task.width // 40, axis=1) if task.image in traced[1:2] else mask

    pull(project, Oracle(paint))
    return [project.images.find(image).source for image in traced[:2]]


def _render_contact_sheet(project: Project, test: Sequence[Example], rounds: Sequence[DemoRound]) -> bytes:
    """The last frame of each test specimen, as the first and the last round's model see it."""
    shown = [rounds[0], rounds[-1]]
    segmenters = [load_project_model(project, each.model) for each in shown]
    rows = []
    for example in {example.group: example for example in test}.values():
        image = load_image(example.picture)
        masks = [load_label(example), *(segmenter.predict(image).mask() for segmenter in segmenters)]
        enhanced = load_image(example.picture, project.config.ahe)
        rows.append([image, enhanced, *(overlay(image, mask, PALETTE) for mask in masks)])
    titles = ["Generated test specimen", "After AHE", "True mask"]
    titles += [f"Round {each.round}: {each.labels} labels, test Dice {decimals(each.dice)}" for each in shown]
    return encode_png(contact_sheet(titles, rows))
