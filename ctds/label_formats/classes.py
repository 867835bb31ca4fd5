"""From the values in label files to the project's class indices."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from pathlib import PurePath
from typing import NamedTuple

from ctds.arrays import IGNORE
from ctds.errors import InputError
from ctds.io.naming import class_in_path, fold
from ctds.io.walk import natural_key
from ctds.label_formats import voc
from ctds.label_formats.label import LabelValue
from ctds.label_formats.summary import ClassMapping, Evidence

_WILDCARD = "*"
_RESERVED = dict.fromkeys(["background", voc.BACKGROUND, "__background__", "背景"], 0) | dict.fromkeys(
    ["ignore", voc.IGNORED], IGNORE
)
_BACKGROUND_NAMES = {"bg", "unlabeled", "unlabelled", "none", "void"}
"""What class lists also call the value 0."""
_MAX_LISTED_VALUES = 20


def is_background_name(name: str) -> bool:
    return _RESERVED.get(fold(name)) == 0 or fold(name) in _BACKGROUND_NAMES


class Resolution(NamedTuple):
    class_index: int
    evidence: Evidence


class ClassOptions:
    """The project's classes, with --class and --map."""

    def __init__(self, classes: Sequence[str], default_class: str | None, rename: Mapping[str, str]) -> None:
        self.classes = classes
        self._indices = _RESERVED | {fold(name): index for index, name in enumerate(classes, 1)}
        self.default_index = None if default_class is None else self._require_class(default_class, "--class")
        self.renames = {fold(old): self._require_class(new, "--map") for old, new in rename.items()}
        self.spellings = {fold(old): old for old in rename}
        self.has_wildcard = _WILDCARD in self.renames

    def _require_class(self, name: str, option: str) -> int:
        if fold(name) not in self._indices:
            raise InputError(f"{option} names {name!r}, but the project's classes are {', '.join(self.classes)}.")
        return self._indices[fold(name)]

    def find_rename(self, value: LabelValue) -> str | None:
        """Return the key in `renames` for `value`. Its name takes precedence over its number or colour."""
        return next((key for key in (fold(value.text), *value.aliases) if key in self.renames), None)

    def find_class(self, name: str) -> int | None:
        """Return the index that --map or the project gives to `name`."""
        return self.renames.get(fold(name), self._indices.get(fold(name)))

    def get_class_name(self, class_index: int) -> str:
        return "ignore" if class_index == IGNORE else self.classes[class_index - 1] if class_index else "background"


class ClassResolver:
    """Resolves the values of one label set, and records how. `values` holds every value that needs a class."""

    def __init__(self, options: ClassOptions, values: Collection[LabelValue]) -> None:
        self._options = options
        self._used_renames: set[str] = set()
        self._resolutions: dict[LabelValue, set[Resolution]] = defaultdict(set)
        foreground = [
            value for value in values if value.default_index is None and _RESERVED.get(fold(value.text)) is None
        ]
        unmapped = [value for value in foreground if options.find_rename(value) is None]
        self._has_one_value = len({fold(value.text) for value in foreground}) == 1
        self._has_one_unmapped_value = len({fold(value.text) for value in unmapped}) == 1
        # Numbers far beyond the classes are instance ids, or another project's classes. One may be a stray file.
        excess = {value.position for value in unmapped if value.position and value.position > len(options.classes)}
        self._free_positions = set(range(1, len(options.classes) + 1) if len(excess) < 2 else ()) - {
            options.renames[key] for value in foreground if (key := options.find_rename(value))
        }

    def resolve(self, value: LabelValue, hint: str | None, get_paths: Callable[[], Iterable[PurePath]]) -> int | None:
        """Return the class index, or None if nothing decides it.

        `hint` is the image's class in a sheet. `get_paths` returns the label's and image's paths, likeliest first.
        """
        resolution = self._resolve(value, hint, get_paths)
        if resolution is not None:
            self._resolutions[value].add(resolution)
        return resolution and resolution.class_index

    def resolve_box(self, value: LabelValue) -> int:
        """Return 0 for a box or point to drop, and otherwise `IGNORE`, whether or not its class is known."""
        options = self._options
        if (key := options.find_rename(value)) is not None:
            class_index: int | None = self._use_rename(key).class_index
        else:
            class_index = options.find_class(value.text) if value.named_by else None
        if class_index is None and options.has_wildcard:
            class_index = self._use_rename(_WILDCARD).class_index
        return 0 if class_index == 0 else IGNORE

    def _use_rename(self, key: str) -> Resolution:
        self._used_renames.add(key)
        return Resolution(self._options.renames[key], "option")

    def _resolve(
        self, value: LabelValue, hint: str | None, get_paths: Callable[[], Iterable[PurePath]]
    ) -> Resolution | None:
        options = self._options
        if (key := options.find_rename(value)) is not None:
            return self._use_rename(key)
        named_index = options.find_class(value.text) if value.named_by else None
        is_void = named_index in (0, IGNORE) or value.default_index is not None
        if options.default_index is not None and not is_void and self._takes_default(value, named_index):
            return Resolution(options.default_index, "option")
        if named_index is not None and value.named_by:
            return Resolution(named_index, value.named_by)
        if value.default_index is not None:
            return Resolution(value.default_index, "convention")
        if value.is_binary and (resolution := self._resolve_binary(hint, get_paths)):
            return resolution
        if options.has_wildcard:
            return self._use_rename(_WILDCARD)
        if value.position in self._free_positions:
            return Resolution(value.position, "only class" if len(options.classes) == 1 else "position")
        return None

    def _takes_default(self, value: LabelValue, named_index: int | None) -> bool:
        if self._has_one_value or (value.is_binary and not value.named_by):
            return True
        if named_index is not None or self._options.has_wildcard:
            return False
        return not value.named_by or self._has_one_unmapped_value

    def _resolve_binary(self, hint: str | None, get_paths: Callable[[], Iterable[PurePath]]) -> Resolution | None:
        options = self._options
        if hint and fold(hint) in options.renames:
            return Resolution(self._use_rename(fold(hint)).class_index, "sheet")
        if hint and (class_index := options.find_class(hint)):
            return Resolution(class_index, "sheet")
        names = [*options.classes, *(key for key in options.renames if key != _WILDCARD and not key.isdigit())]
        for path in get_paths() if len(names) > 1 else ():
            if number := class_in_path(path, names):
                key = fold(names[number - 1])
                return Resolution(self._use_rename(key).class_index if key in options.renames else number, "path")
        return Resolution(1, "only class") if len(options.classes) == 1 else None

    def check_default_class(self) -> None:
        """Raise `InputError` if the labels' own names or --map leave --class without effect."""
        options, default_index = self._options, self._options.default_index
        classes = [
            (value, resolution)
            for value, resolutions in self._resolutions.items()
            for resolution in resolutions
            if resolution.class_index not in (0, IGNORE)
        ]
        others = [(value, resolution) for value, resolution in classes if resolution.class_index != default_index]
        is_unused = len(others) == len(classes)
        conflicts = sorted(
            value.text[:60] for value, resolution in others if is_unused or resolution.evidence != "option"
        )
        if default_index is not None and conflicts:
            name = options.get_class_name(default_index)
            raise InputError(
                f"--class is {name}, but {conflicts[0]!r} in the labels is another class. Leave out --class to keep "
                f'their classes, or merge them with --map "{conflicts[0]}={name}".'
            )

    def list_mappings(self) -> list[ClassMapping]:
        """Return how each value was resolved, without the plain background. Instance ids share one row."""
        texts: dict[Resolution, set[str]] = defaultdict(set)
        for value, resolutions in self._resolutions.items():
            for resolution in resolutions:
                if resolution.class_index or value.default_index is None:
                    is_listed = value.named_by == "class list"
                    texts[resolution].add(f"{value.aliases[0]} ({value.text})" if is_listed else value.text)
        mappings = []
        for (class_index, evidence), unsorted in sorted(texts.items()):
            values = sorted(unsorted, key=natural_key)
            if len(values) > _MAX_LISTED_VALUES:
                values = [f"{values[0]} to {values[-1]} ({len(values):,} values)"]
            class_name = self._options.get_class_name(class_index)
            mappings += [ClassMapping(value=value, class_name=class_name, evidence=evidence) for value in values]
        return mappings

    def list_unused_renames(self) -> list[str]:
        return [old for key, old in self._options.spellings.items() if key not in self._used_renames]

    def explain(self, values: Sequence[LabelValue]) -> str:
        """Return why `values` have no class, and the fix, as the predicate of a sentence about their file."""
        classes = self._options.classes
        if all(value.is_binary and not value.named_by for value in values):
            return (
                "is a binary mask, and neither its path nor a sheet names its class. "
                f"Add --class, one of {', '.join(classes)}"
            )
        texts = sorted({value.text[:60] for value in values}, key=natural_key)
        listed = ", ".join(map(repr, texts[:_MAX_LISTED_VALUES]))
        listed += f" and {len(texts) - _MAX_LISTED_VALUES} more" if len(texts) > _MAX_LISTED_VALUES else ""
        is_unnamed = not any(value.named_by for value in values)
        return (
            f"uses {'a class' if len(texts) == 1 else 'classes'} that the project lacks: {listed}. "
            f'Its classes are {", ".join(classes)}. Rename with --map "{texts[0]}={classes[0]}", '
            f'drop with --map "{texts[0]}=background", '
            + (
                "or take all values as one class with --class"
                if is_unnamed
                else "or list the classes in `ctds init --classes`"
            )
        )
