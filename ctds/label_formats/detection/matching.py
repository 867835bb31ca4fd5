"""Which image each label belongs to. Paths inside label files are compared with those found, and never opened."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache, cached_property, lru_cache
from pathlib import Path, PurePosixPath
from typing import NamedTuple
from urllib.parse import unquote

from ctds.io.frames import is_sequence
from ctds.io.images import TIFF_SUFFIXES
from ctds.io.naming import fold, words
from ctds.io.split_names import parse_split_name
from ctds.io.video import VIDEO_SUFFIXES
from ctds.io.walk import Found
from ctds.label_formats.detection import uploads
from ctds.label_formats.detection.auxiliary import get_labelme_export_stem
from ctds.label_formats.detection.roles import get_image_stem, strip_image_affix, strip_mask_affix, strip_role
from ctds.label_formats.label import Label

type Directories = tuple[str, ...]
"""Folded directory names, outermost first, without the words that only say "images" or "masks"."""

_STEM_SUFFIX = re.compile(r"[ _.-]+([^\W\d_][^\W_]*)$")
_FRAME_STEM = re.compile(r"[0-9]{1,9}")
_MAX_PATH_LENGTH = 1024
_SEQUENCE_SUFFIXES = VIDEO_SUFFIXES | TIFF_SUFFIXES


@dataclass(frozen=True, slots=True)
class Match:
    label: Label
    images: Sequence[Found]
    """The best fits: none, one, or several that fit equally well."""
    rank: tuple[int, ...] = ()
    """Greater is better, among the labels that match one image."""
    frame_index: int | None = None


class _Candidate(NamedTuple):
    """One guess at the path of a label's image."""

    label_directory: Path
    recorded_directories: Directories
    name: str
    stem: str
    is_sanitised: bool = False


@lru_cache(maxsize=4096)
def _normalise_directories(parts: tuple[str, ...]) -> Directories:
    return tuple(parse_split_name(name) or name for name in map(strip_role, parts) if name)


@lru_cache(maxsize=4096)
def _normalise_without_splits(parts: tuple[str, ...]) -> Directories:
    return tuple(name for name in _normalise_directories(parts) if not parse_split_name(name))


def _get_stem(file_name: str) -> str:
    """Return the folded name without the suffix of an image or a video."""
    stem, dot, suffix = fold(file_name).rpartition(".")
    return stem if dot + suffix in VIDEO_SUFFIXES else get_image_stem(file_name)


def _parse_recorded_path(text: str) -> tuple[PurePosixPath, tuple[str, ...]]:
    """Return a path from a label file, and the names of its directories."""
    text = text[-_MAX_PATH_LENGTH:].replace("\\", "/")
    path = PurePosixPath(uploads.get_url_path(text) if "/local-files/?" in text else text)
    return path, tuple(part for part in path.parent.parts if part.strip("./"))


class _ImageIndex:
    """Files by stem and by the trailing names of their directory, as `normalise` gives them."""

    def __init__(
        self,
        images: Sequence[Found],
        root: Path,
        classes: set[str],
        normalise: Callable[[tuple[str, ...]], Directories],
    ) -> None:
        self._root, self._classes, self._normalise = root, classes, normalise
        self._list_siblings = cache(_list_sibling_directories)
        self._by_stem: dict[str, dict[Path, list[Found]]] = defaultdict(lambda: defaultdict(list))
        self._by_tail: dict[Directories, set[Path]] = defaultdict(set)
        resolve = cache(Path.resolve)
        self._images = [(resolve(image.path.parent), _get_stem(image.path.name), image) for image in images]
        for directory, stem, image in self._images:
            for key in {stem, strip_image_affix(stem)}:
                self._by_stem[key][directory].append(image)
        for directory in {directory for directory, _, _ in self._images}:
            names = normalise(directory.parts)
            for start in range(len(names) + 1):
                self._by_tail[names[start:]].add(directory)
        self._directory_names = {name for tail in self._by_tail for name in tail}

    @cached_property
    def _by_sanitised_stem(self) -> dict[str, dict[Path, list[Found]]]:
        index: dict[str, dict[Path, list[Found]]] = defaultdict(lambda: defaultdict(list))
        for directory, stem, image in self._images:
            index[uploads.sanitise_stem(stem)][directory].append(image)
        return index

    def find(self, candidate: _Candidate) -> tuple[int, list[Found]]:
        """Return how many directory names agree, and the images that `candidate` may mean."""
        by_directory = (self._by_sanitised_stem if candidate.is_sanitised else self._by_stem).get(candidate.stem)
        if not by_directory:
            return 0, []
        depth, directories = self._select(candidate.label_directory, candidate.recorded_directories, by_directory)
        if candidate.label_directory in directories:
            directories = {candidate.label_directory}
        return depth, [image for directory in sorted(directories) for image in by_directory[directory]]

    def _select(
        self, label_directory: Path, recorded: Directories, by_directory: dict[Path, list[Found]]
    ) -> tuple[int, set[Path]]:
        holders, root_depth = by_directory.keys(), len(self._root.parts)
        is_below_root = label_directory.parts[:root_depth] == self._root.parts
        below = _normalise_directories(label_directory.parts[root_depth:]) if is_below_root else ()
        # `masks/dendritic/001.png` may label `images/001.jpg`: the directory then gives the class, not the location.
        required = tuple(name for name in below if name not in self._classes or name in self._directory_names)
        names = _normalise_directories(label_directory.parts)[: -len(below) or None] + required + recorded
        depth = next(depth for depth in range(len(names), -1, -1) if names[len(names) - depth :] in self._by_tail)
        if recorded and not depth:
            # The images may have moved since the file was written, but not if that directory is here too.
            if recorded[-1] in self._directory_names or any(recorded[-1] in self._list_siblings(d) for d in holders):
                return 0, set()
            return 0, self._select(label_directory, (), by_directory)[1]
        if depth < len(required) and not (recorded and set(required).isdisjoint(self._directory_names)):
            return 0, set()
        tail = names[len(names) - depth :]
        if directories := holders & self._by_tail[tail]:
            return depth, directories
        if recorded:
            return 0, set()
        # Labels in one directory may serve images that are sorted into subdirectories.
        return 0, {directory for directory in holders if _contains(self._normalise(directory.parts), tail)}


class Matcher:
    def __init__(self, images: Sequence[Found], labels: Sequence[Label], root: Path, classes: Sequence[str]) -> None:
        self._images, self._root, self._classes = images, root.resolve(), {fold(name) for name in classes}
        self._resolve, self._is_sequence = cache(Path.resolve), cache(is_sequence)
        self._index = _ImageIndex(images, self._root, self._classes, _normalise_directories)
        sequences = [image for image in images if image.path.suffix.lower() in _SEQUENCE_SUFFIXES]
        self._sequence_index = sequences and _ImageIndex(sequences, self._root, self._classes, _normalise_directories)
        self._has_uploads = uploads.has_upload_names(
            path for label in labels for path in (label.file.name, *label.image_paths)
        )
        # A suffix that nearly every label shares, as in `001_drawn.png`, marks them as labels whatever it says.
        counts = Counter(found[1] for label in labels if (found := _STEM_SUFFIX.search(fold(label.file.stem))))
        self._label_suffixes = self._classes | {suffix for suffix, count in counts.items() if count > 0.8 * len(labels)}

    @cached_property
    def _splitless_index(self) -> _ImageIndex:
        """For labels outside the split directories, as `ground_truth/crack` is for `test/crack` in MVTec AD."""
        return _ImageIndex(self._images, self._root, self._classes, _normalise_without_splits)

    def match(self, label: Label) -> Match:
        match = self._match_file(label, self._index)
        frame = self._match_frame(label) if self._sequence_index and label.page_index is None else None
        # Frames that were saved as stills in a directory of the video's name are images in their own right.
        if frame and not (
            match.images and fold(match.images[0].path.parent.name) == _get_stem(frame.images[0].path.name)
        ):
            return frame
        if not match.images and not label.image_paths:
            match = self._match_file(label, self._splitless_index)
            match = replace(match, rank=(-1, *match.rank))
        return replace(match, frame_index=label.page_index)

    def _match_file(self, label: Label, index: _ImageIndex) -> Match:
        for attempt, candidate in enumerate(self._list_candidates(label)):
            depth, images = index.find(candidate)
            if images:
                return Match(label, _narrow(images, label, candidate) if len(images) > 1 else images, (depth, -attempt))
        return Match(label, [])

    def _match_frame(self, label: Label) -> Match | None:
        """Match `VIDEO_STEM/000017`, as the label's own path or as the one that it records."""
        assert self._sequence_index
        directory = self._resolve(label.file.parent)
        parts: tuple[str, ...]
        if label.is_per_image:
            frame_name, parts, directory = label.file.stem, (directory.name,), directory.parent
        else:
            path, parts = _parse_recorded_path(label.image_paths[0])
            frame_name = path.name
        stem = strip_image_affix(strip_mask_affix(get_image_stem(frame_name)))
        if not (parts and _FRAME_STEM.fullmatch(stem)):
            return None
        name = fold(parts[-1])
        candidate = _Candidate(directory, _normalise_directories(parts[:-1]), name, _get_stem(name))
        depth, images = self._sequence_index.find(candidate)
        images = [image for image in images if self._is_sequence(image.path)]
        return Match(label, _narrow(images, label, candidate), (depth,), int(stem)) if images else None

    def _list_candidates(self, label: Label) -> Iterator[_Candidate]:
        directory = self._resolve(label.file.parent)
        if export_stem := get_labelme_export_stem(label.file):
            yield _Candidate(directory.parent, (), "", uploads.sanitise_stem(fold(export_stem)), is_sanitised=True)
            yield _Candidate(directory, (), "img.png", "img")
            return
        if label.is_per_image:
            name = fold(label.file.stem)
            stem = get_image_stem(name)
            suffix = _STEM_SUFFIX.search(stem)
            short_stem = stem[: suffix.start()] if suffix and suffix[1] in self._label_suffixes else stem
            for key in dict.fromkeys([name, stem, strip_mask_affix(stem), strip_mask_affix(short_stem)]):
                yield _Candidate(directory, (), name, key)
        names = [label.file.stem] if label.is_per_image else []
        for text in label.image_paths:
            path, parts = _parse_recorded_path(text)
            recorded = () if uploads.is_upload_path(text) else _normalise_directories(parts)
            yield _Candidate(directory, recorded, fold(path.name), get_image_stem(path.name))
            names.append(path.name)
        for name in (fold(unquote(name)) for name in names if self._has_uploads):
            for original in dict.fromkeys([name, uploads.strip_upload_prefix(name)]):
                if original != name or uploads.has_upload_names(label.image_paths or [name]):
                    stem = uploads.sanitise_stem(get_image_stem(original))
                    yield _Candidate(directory, (), original, stem, is_sanitised=True)


def _list_sibling_directories(directory: Path) -> set[str]:
    """Return the names of the directories at this one's level, such as `B` for `A/images`."""
    while directory.name and not strip_role(directory.name):
        directory = directory.parent
    return set(_normalise_directories(tuple(sibling.name for sibling in directory.parent.glob("*/"))))


def _contains(names: Directories, run: Directories) -> bool:
    return any(names[start : start + len(run)] == run for start in range(len(names)))


def _narrow(images: list[Found], label: Label, candidate: _Candidate) -> list[Found]:
    """Prefer the exact name, then the exact stem, then the directory that `instances_train.json` is named after."""
    if candidate.is_sanitised:
        images = [image for image in images if candidate.name.endswith(fold(image.path.suffix))] or images
    else:
        images = [image for image in images if fold(image.path.name) == candidate.name] or images
        images = [image for image in images if _get_stem(image.path.name) == candidate.stem] or images
    if label.is_per_image:
        return images
    file_words = {parse_split_name(word) or word for word in words(label.file.stem)}
    directories = [_normalise_directories(image.path.absolute().parent.parts)[-1] for image in images]
    return [image for image, name in zip(images, directories, strict=True) if set(words(name)) <= file_words] or images
