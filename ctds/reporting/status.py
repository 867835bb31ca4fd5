"""Where a project stands, and what to do next. Counted in SQL, so that it is quick at any size."""

from ctds.annotation.agreement import AnnotatorAgreement, agreement
from ctds.annotation.label_studio.links import get_queue_url, get_task_url, is_private_server_stopped
from ctds.records import SPLITS, Record, Split
from ctds.storage.images import PRESENT
from ctds.storage.project import Project
from ctds.storage.tasks import MODEL_MADE, State


class CurrentModel(Record):
    name: str
    version: int
    val_dice: float | None
    test_dice: float | None
    spoiled: list[Split]


class RejectedAnswer(Record):
    source: str
    reason: str | None
    url: str | None
    """Opens the rejected annotation in Label Studio."""


class Status(Record):
    folder: str
    classes: tuple[str, ...]
    images: int
    groups: int
    labelled: int
    model_labelled: int
    """Images that have only a model's label, and so still need a person. `labelled` and `counts` omit them."""
    counts: dict[Split, int]
    """Labelled images in each split. Those of a group with no role yet are in none."""
    tasks: dict[State, int]
    url: str | None
    """Of the labelling queue, while tasks are waiting in it."""
    rejected: list[RejectedAnswer]
    rounds: int
    annotation_minutes: float
    agreement: AnnotatorAgreement | None
    version: int | None
    model: CurrentModel | None


def status(project: Project) -> Status:
    """Counts and scores."""
    catalogue = project.catalogue
    ((images, groups, label_count),) = catalogue.rows(
        f"SELECT count(*), count(DISTINCT grp), count(label) FROM images NOT INDEXED WHERE {PRESENT}"
    )
    counts = dict(
        catalogue.rows(
            f"SELECT role, count(*) FROM images WHERE {PRESENT} AND label AND NOT {MODEL_MADE} GROUP BY role"
        )
    )
    return Status(
        folder=str(project.root),
        classes=project.config.classes,
        images=images,
        groups=groups,
        labelled=sum(counts.values()),
        model_labelled=label_count - sum(counts.values()),
        counts={split: counts.get(split, 0) for split in SPLITS},
        tasks=project.tasks.counts(),
        url=get_queue_url(project) if project.tasks.count_queued() else None,
        rejected=[
            RejectedAnswer(source=image.source, reason=task.problem, url=get_task_url(project, task.remote_id))
            for task in project.tasks.all("invalid")
            if (image := project.images.get(task.image))
        ],
        rounds=project.tasks.last_round(),
        annotation_minutes=project.labels.seconds() / 60,
        agreement=agreement(project),
        version=max(project.versions.numbers(), default=None),
        model=_get_current_model(project),
    )


def _get_current_model(project: Project) -> CurrentModel | None:
    if project.models.current() is None:
        return None
    card = project.models.card()
    return CurrentModel(
        name=card.name,
        version=card.version,
        val_dice=card.val.dice if card.val else None,
        test_dice=card.test.dice if card.test else None,
        spoiled=project.models.spoiled(card.name),
    )


def next_step(project: Project) -> str:
    """The one thing to do now, as a sentence that names the command."""

    def has_image(where: str) -> bool:
        return bool(project.catalogue.value(f"SELECT EXISTS (SELECT 1 FROM images WHERE {where})"))

    tasks = project.tasks.counts()
    models = project.models.names()
    newest = max(project.versions.numbers(), default=None)
    if project.images.has_staged():
        return "run the same `ctds ingest` again, to finish it."
    if not has_image(PRESENT):
        return "add photographs with `ctds ingest FOLDER`."
    if tasks.get("pending"):
        return "run `ctds prelabel` again, to finish sending its batch."
    if has_image(f"{PRESENT} AND label AND NOT {MODEL_MADE}") and project.versions.stale():
        return "freeze the labels as a version with `ctds split`."
    trainable = has_image(f"{PRESENT} AND label AND role = 'train'")
    if newest and trainable and (not models or project.models.card(models[-1]).version < newest):
        return f"train on version {newest} with `ctds retrain`."
    if waiting_count := project.tasks.count_queued():
        location = f" at {url} and" if (url := get_queue_url(project)) else ","
        start = "run `ctds studio`, " if is_private_server_stopped(project) else ""
        return f"{start}label the {waiting_count} waiting in Label Studio{location} then run `ctds split`."
    if project.tasks.has_unsent_image(skipped=False):
        return "send a batch to Label Studio with `ctds prelabel`."
    if tasks.get("skipped") and project.tasks.has_unsent_image(skipped=True):
        return "send the skipped images again with `ctds prelabel --skipped`, or drop them with `ctds remove`."
    if project.models.current():
        return "segment new images with `ctds predict FOLDER --out MASKS`, or add more with `ctds ingest`."
    return "add more photographs with `ctds ingest FOLDER`."
