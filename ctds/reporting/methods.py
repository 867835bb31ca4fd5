"""A methods paragraph that says only what the project's records support."""

from collections import Counter
from collections.abc import Iterator, Sequence

from ctds.inference.prepare import read_spec
from ctds.io.loading import same_shape
from ctds.io.masks import read_mask
from ctds.metrics.scores import MIN_GROUPS, RESAMPLES
from ctds.records import SPLITS
from ctds.reporting.census import count_groups_by_evidence
from ctds.reporting.publication import ScoreStatus
from ctds.reporting.wording import GROUP_EVIDENCE_NAMES, SPLIT_NAMES, counted, decimals, duration, listed
from ctds.storage.labels import Label, Provenance
from ctds.storage.models import ModelCard
from ctds.storage.project import Project
from ctds.storage.versions import Version
from ctds.training.loss_weights import DICE_MISS_WEIGHT, choose_miss_weight

_MAX_NAMED_CLASSES = 8
_PROVENANCE_PHRASES: dict[Provenance, str] = {
    "imported": "imported from existing files",
    "assumed_empty": "assumed empty because the image had no annotation",
    "model": "predicted by a model and not reviewed",
    "corrected": "submitted by an annotator who began from a pre-label or a prediction",
    "blind": "painted with no pre-label",
}


def write_methods(
    project: Project, version: Version, card: ModelCard | None, score_status: ScoreStatus | None, *, generated: bool
) -> list[str]:
    """Paragraphs on `version`, and on the model that was trained on it, if there is one."""
    labels = _find_labels(project, version)
    parts = [
        [
            *_describe_dataset(project, version, generated),
            *_describe_labelling(version, labels, card),
            *_describe_splits(project, version, labels),
        ]
    ]
    if card:
        parts += [list(_describe_training(project, version, card)), list(_describe_results(card, score_status))]
    return [" ".join(sentences) for sentences in parts]


def _find_labels(project: Project, version: Version) -> list[Label]:
    """The revision behind each item. Where a mask was confirmed later, the one that first made it counts."""
    revisions = {
        (label.image, label.mask, label.independent, label.provenance): label
        for label in reversed(project.labels.history())
    }
    return [revisions[item.image, item.label, item.independent, item.provenance] for item in version.items]


def _describe_dataset(project: Project, version: Version, generated: bool) -> Iterator[str]:
    items = version.items
    sizes = sorted({(item.width, item.height) for item in items}, key=lambda size: size[0] * size[1])
    span = " to ".join(dict.fromkeys(f"{width} × {height}" for width, height in (sizes[0], sizes[-1])))
    kind = "generated image" if generated else "image"
    yield f"The dataset (version {version.number}) holds {counted(len(items), kind)} of {span} pixels, with masks."
    shown = Counter(version.classes[index] for item in items for index, area in enumerate(item.areas) if area)
    named = [f"{name} ({count:,})" for name, count in shown.most_common(_MAX_NAMED_CLASSES)]
    named += [counted(len(shown) - _MAX_NAMED_CLASSES, "other")] * (len(shown) > _MAX_NAMED_CLASSES)
    empty = sum(not any(item.areas) for item in items)
    if named:
        yield f"By number of images, the {'class is' if len(shown) == 1 else 'classes are'} {listed(named)}."
    if empty:
        yield f"The mask marks no trace in {counted(empty, 'image')}."
    exclusions = {item.exclusion for item in items if item.exclusion}
    shapes = {exclusion: read_mask(project.store.mask(exclusion)).shape for exclusion in exclusions}
    if excluded_count := sum(same_shape(shapes[i.exclusion], (i.height, i.width)) for i in items if i.exclusion):
        yield f"In {counted(excluded_count, 'image')}, a fixed region was excluded from training and scoring."


def _describe_labelling(version: Version, labels: Sequence[Label], card: ModelCard | None) -> Iterator[str]:
    phrases = Counter(
        "supplied by a simulated annotator" if label.origin == "simulated" else _PROVENANCE_PHRASES[item.provenance]
        for item, label in zip(version.items, labels, strict=True)
    )
    if len(phrases) == 1:
        yield f"Every mask was {next(iter(phrases))}."
    else:
        yield f"Of the masks, {listed([f'{_format_were(count)} {phrase}' for phrase, count in phrases.most_common()])}."
    if chosen := sum(label.picked not in (None, "random", "audit") for label in labels):
        yield f"An active-learning strategy chose {chosen:,} of the images for labelling."
    if card and card.annotation_seconds:
        yield f"The annotation time recorded up to then was {duration(card.annotation_seconds)}."


def _describe_splits(project: Project, version: Version, labels: Sequence[Label]) -> Iterator[str]:
    images = project.images.get_many(item.image for item in version.items)
    counts = count_groups_by_evidence((item.group, images[item.image]) for item in version.items)
    sources = [f"{count:,} " * (len(counts) > 1) + GROUP_EVIDENCE_NAMES[name] for name, count in counts.most_common()]
    yield f"The images fall into {counted(counts.total(), 'group')}, {'; '.join(sources)}."
    parts = [
        f"{SPLIT_NAMES[split]} ({counted(len(items), 'image')}, {counted(len({i.group for i in items}), 'group')})"
        for split in SPLITS
        if (items := version.of(split))
    ]
    yield f"Whole groups were assigned to {listed(parts)}."
    test = [label for label, item in zip(labels, version.items, strict=True) if item.split == "test"]
    if shaped := sum(not label.independent for label in test):
        yield f"Of the test images, {_format_were(shaped)} not drawn at random or not labelled blind."
    elif test and all((label.origin, label.picked) == ("annotator", "random") for label in test):
        yield "Every test image was drawn at random from its split and painted with no pre-label."
    if assumed_count := sum(item.provenance == "assumed_empty" for item in version.of("test")):
        yield f"Of the test masks, {_format_were(assumed_count)} assumed empty."


def _describe_training(project: Project, version: Version, card: ModelCard) -> Iterator[str]:
    spec = read_spec(project.models.folder(card.name))
    network = "A variant of HSP-UNet" if card.arch == "hsp-unet" else f"A network of the architecture {card.arch}"
    train_items = version.of("train")
    has_empty_label = not all(any(item.areas) for item in train_items)
    miss_weight = choose_miss_weight(card.recipe, len(train_items), has_empty_label=has_empty_label)
    overlap_loss = "Dice" if miss_weight == DICE_MISS_WEIGHT else f"Tversky (weight {miss_weight:g} on false negatives)"
    yield (
        f"{network} with {card.parameters:,} parameters was trained with ctds {card.software} for "
        f"{counted(card.steps, 'step')} ({duration(card.training_seconds)} on the device {card.device}, {card.recipe} "
        f"recipe, seed {card.seed}), {_describe_initialisation(project, card)}, "
        f"on a loss of cross-entropy plus {overlap_loss}."
    )
    size = "at full size" if spec.scale == 1 else f"at {spec.scale:.3g} times their size"
    size = f"at {spec.resize} × {spec.resize} pixels" if spec.resize else size
    ahe = (
        f"after contrast-limited adaptive histogram equalisation of the luminance (clip limit {spec.ahe.clip:g}, "
        f"{spec.ahe.tiles} × {spec.ahe.tiles} tiles)"
    )
    yield f"It takes images {size}, {ahe if spec.ahe.clip else 'without histogram equalisation'}."
    if earlier := sum(item.enhanced for item in version.items):
        yield f"Of the images, {_format_were(earlier)} equalised beforehand, and not again."
    lighting = ", and random changes of brightness, contrast and colour" if card.recipe == "default" else ""
    yield (
        "Training images alone were augmented, after the split, by Gaussian blur, horizontal and vertical flips, "
        f"scaling and translation{lighting}."
    )
    needs = [f"reach a probability of {spec.min_peak:g}"] * bool(spec.min_peak)
    needs += [f"cover {counted(spec.min_area, 'pixel')}"] * bool(spec.min_area)
    kept = f", and a connected region must {listed(needs)}" if needs else ""
    tuned = "; this rule was chosen on the validation images" if needs or spec.threshold != 0.5 else ""
    yield f"A pixel counts as trace above a probability of {spec.threshold:g}{kept}{tuned}."


def _describe_initialisation(project: Project, card: ModelCard) -> str:
    steps = []
    while card.parent:
        card = project.models.card(card.parent)
        steps.append(card.steps)
    origin = "from weights pre-trained on generated traces" if card.starter else "from random weights"
    if not steps:
        return origin
    return f"continuing from {counted(sum(steps), 'step')} in {counted(len(steps), 'earlier run')} that began {origin}"


def _describe_results(card: ModelCard, score_status: ScoreStatus | None) -> Iterator[str]:
    test = card.test
    if score_status and score_status.is_leaked:
        yield "No test score is given, since the splits were found not to be independent."
        return
    if test is None or (score_status and score_status.withheld_reason):
        yield "No test score is given, since the run had no usable held-out test images."
        return
    interval = ""
    if test.interval:
        low, high = test.interval
        interval = f" (95% interval {low:.3f} to {high:.3f}, from {RESAMPLES:,} bootstrap resamples of groups)"
    others = {"IoU": test.iou, "recall": test.recall, "precision": test.cpa, "MIoU": test.miou, "clDice": test.cldice}
    yield "Scores are for trace against background, from pixel counts pooled at full size with no tolerance."
    yield (
        f"On {counted(test.images, 'test image')} from {counted(test.groups, 'group')}, Dice was "
        f"{decimals(test.dice)}{interval}, "
        f"{listed([f'{name} {decimals(value)}' for name, value in others.items() if value is not None])}."
    )
    if absent := [name for name, own in test.by_class.items() if own.recall is None]:
        names = listed(absent) if len(absent) <= _MAX_NAMED_CLASSES else f"{len(absent)} of the classes"
        yield f"The test images hold no example of {names}."
    if not test.interval:
        yield f"No interval is given, since fewer than {MIN_GROUPS} test groups show a trace."
    if test.false_alarm_rate is not None:
        alarms = round(test.false_alarm_rate * test.empty_images)
        yield f"A trace was predicted in {alarms:,} of {counted(test.empty_images, 'empty test image')}."


def _format_were(count: int) -> str:
    return f"{count:,} {'was' if count == 1 else 'were'}"
