"""Planning the groups of an import, among those that the project has."""

from collections import Counter, defaultdict
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import TYPE_CHECKING, cast

from ctds.arrays import Image
from ctds.grouping.config import DEFAULT_CONFIG, GroupingConfig
from ctds.grouping.name_hints import Hint, NamedHint, get_hints
from ctds.grouping.pattern_suggestion import describe_remedy
from ctds.grouping.records import Evidence, GroupAssignment, GroupingInput, GroupingPlan
from ctds.grouping.runs import Member
from ctds.storage.groups import GroupedImage, find_images_in_directory, get_source_paths, list_grouped_images
from ctds.storage.images import Entry
from ctds.storage.project import Project

if TYPE_CHECKING:
    from ctds.grouping.clustering import Grouping

_IMAGES_PER_DIRECTORY = 20
_MAX_LISTED_COUNT = 3


def plan_groups(
    project: Project,
    inputs: Sequence[GroupingInput],
    load_fingerprint: Callable[[str], bytes],
    load_pixels: Callable[[str], Image],
    *,
    use_paths: bool = True,
    config: GroupingConfig = DEFAULT_CONFIG,
) -> GroupingPlan:
    """Return the group of each new or reassigned image, and of each stored one whose group changes as a result.

    The loaders take an image id. Without `use_paths`, directories and file names are no evidence.
    """
    pending = _select_pending(inputs)
    if not pending:
        return GroupingPlan({}, [])
    from ctds.grouping.clustering import assign_groups  # loads SciPy, which a repeated import does not need

    pending_ids = {item.image.id for item in pending if _needs_group(item)}
    stored = [image for image in list_grouped_images(project.catalogue) if image.id not in pending_ids]
    sample_ids = _sample_stored_images(project, stored, pending, config)
    if len(sample_ids) < len(stored):
        count = min(max(config.min_sampled_representative_count, len(pending)), config.max_stored_representative_count)
        config = replace(config, max_stored_representative_count=count)
    images = project.images.get_many(sample_ids)
    paths = get_source_paths(project.catalogue, sample_ids)
    classes = project.config.classes if use_paths else None
    members = [_describe_stored(images[image_id], paths.get(image_id, []), classes) for image_id in sample_ids]
    members += [_describe_input(item, classes) for item in pending]
    images |= {item.image.id: item.image for item in inputs}
    members = [replace(member, has_trace=images[member.id].trace_share > 0) for member in members]

    group_names = {image.group for image in stored}
    grouping = assign_groups(
        members,
        load_fingerprint,
        load_pixels,
        cache_directory=project.cache,
        is_name_taken=group_names.__contains__,
        config=config,
    )
    assignments = _update_stored_images(stored, members, grouping.assignments)
    for member, assignment in zip(members, grouping.assignments, strict=True):
        if member.id in pending_ids:
            assignments.setdefault(member.id, assignment)
    return GroupingPlan(assignments, _write_notes(members, grouping, images))


def _needs_group(item: GroupingInput) -> bool:
    return item.is_reassigned or not item.image.group


def _select_pending(inputs: Sequence[GroupingInput]) -> list[GroupingInput]:
    """Return the inputs that need a group, and the copies of stored images that may link one group to another."""
    directories = {item.path.parent for item in inputs if _needs_group(item)}

    def is_linking_copy(item: GroupingInput) -> bool:
        image = item.image
        if item.explicit_group is not None:
            # An image that has left its declared group was moved by the user, and stays.
            return item.explicit_group != image.group == image.declared
        if not directories or item.frame_index is not None or item.path.parent not in directories:
            return False
        return image.declared is None and not item.path.as_posix().endswith(image.relative)

    return [item for item in inputs if _needs_group(item) or is_linking_copy(item)]


def _sample_stored_images(
    project: Project, stored: Sequence[GroupedImage], pending: Sequence[GroupingInput], config: GroupingConfig
) -> list[str]:
    """Return the ids of the stored images to compare with: all of a small project, else some of each group."""
    if len(stored) <= max(config.max_stored_image_count, 2 * len(pending)):
        return [image.id for image in stored]
    budget = max(config.min_sample_size, 2 * len(pending))
    parts: defaultdict[tuple[str, str | None], list[str]] = defaultdict(list)
    for image in stored:
        parts[image.group, image.explicit_group].append(image.id)
    count = max(budget // len(parts), 1)
    explicit_groups = {item.explicit_group for item in pending} - {None}
    selected = set()
    for age, (names, image_ids) in enumerate(reversed(parts.items())):
        if age < budget or explicit_groups.intersection(names):
            selected.update(image_ids[:: -max(len(image_ids) // count, 1)][:count])
    for directory in {item.path.parent for item in pending}:
        selected.update(find_images_in_directory(project.catalogue, directory, _IMAGES_PER_DIRECTORY))
    return [image.id for image in stored if image.id in selected]


def _describe_stored(image: Entry, paths: Sequence[str], classes: tuple[str, ...] | None) -> Member:
    relative_path = PurePosixPath(image.relative)
    is_sequence = image.source.endswith(f"#{relative_path.stem}")
    depth = len(relative_path.parts) - 1 - is_sequence
    path = Path(
        next((path for path in paths if Path(path).as_posix().endswith(image.relative)), paths[0] if paths else "")
    )
    hints = _get_hints(image, path, depth, classes, is_sequence=is_sequence) if paths else ()
    return Member(image.id, "", False, image.declared, image.group, image.group_evidence, str(path.parent), hints)


def _describe_input(item: GroupingInput, classes: tuple[str, ...] | None) -> Member:
    image, depth, is_sequence = item.image, len(item.relative_path.parts) - 1, item.frame_index is not None
    hints = () if item.explicit_group else _get_hints(image, item.path, depth, classes, is_sequence=is_sequence)
    name = PurePosixPath(image.relative).with_suffix("").as_posix()
    return Member(image.id, name, False, item.explicit_group, directory=str(item.path.parent), hints=hints)


def _get_hints(
    image: Entry, path: Path, depth: int, classes: tuple[str, ...] | None, *, is_sequence: bool
) -> tuple[NamedHint, ...]:
    """Without `classes` paths are not used, but the frames of one video still belong together."""
    hints = get_hints(path, depth, classes, is_sequence=is_sequence) if classes is not None else []
    if is_sequence:
        hints.append(NamedHint(Hint("video", "", str(path)), image.source.rpartition("#")[0]))
    return tuple(hints)


def _update_stored_images(
    stored: Sequence[GroupedImage], members: Sequence[Member], assignments: Sequence[GroupAssignment]
) -> dict[str, GroupAssignment]:
    """Extend what happened to the sampled members to all the images of their groups."""
    changes = {
        member.group: assignment
        for member, assignment in zip(members, assignments, strict=True)
        if member.group and (assignment.group != member.group or assignment.evidence == "unresolved")
    }
    updates = {}
    for image in stored if changes else ():
        if change := changes.get(image.group):
            kept = cast(Evidence, image.evidence or ("explicit" if image.explicit_group else "likeness"))
            evidence = change.evidence if change.evidence == "unresolved" else kept
            if (change.group, evidence) != (image.group, image.evidence):
                updates[image.id] = GroupAssignment(change.group, evidence)
    return updates


def _write_notes(members: Sequence[Member], grouping: Grouping, images: Mapping[str, Entry]) -> list[str]:
    notes = []
    for pair in grouping.copies:
        first, second = (images[members[index].id] for index in pair)
        cause = (
            f"{first.source} lies in two groups" if first is second else f"{second.source} is a copy of {first.source}"
        )
        notes.append(f"{cause}, so both are now group {grouping.assignments[pair[0]].group!r}.")
    if names := grouping.refuted_directories:
        notes.append(
            f"{len(names)} of the directories, such as {', '.join(map(repr, names[:_MAX_LISTED_COUNT]))}, hold several "
            "specimens each, so their images are grouped by name and likeness."
        )
    unresolved = Counter(
        images[member.id].relative
        for member, assignment in zip(members, grouping.assignments, strict=True)
        if assignment.evidence == "unresolved"
    )
    if unresolved:
        notes.append(
            f"The specimens of {unresolved.total()} images cannot be told apart, so none of those will be held out. "
            + describe_remedy(list(unresolved))
        )
    return notes
