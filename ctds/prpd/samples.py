"""Which files make one sample: a file from each sensor, matched by name."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import PurePosixPath

from ctds.errors import InputError
from ctds.io.naming import fold
from ctds.io.outputs import find_own_outputs
from ctds.io.walk import Found, as_paths, find_files
from ctds.prpd.recordings import SUFFIXES
from ctds.records import Refusal, Split
from ctds.storage.project import PathLike

SENSORS = {
    "uhf": "uhf|特高频",
    "optical": "optical|optic|opt|光学",
    "ultrasonic": "ultrasonic|ultrasound|acoustic|ae|超声波|超声",
}
"""The sources in the order of their channels, with the words that name each."""
UNNAMED = "pattern"
"""The source of a file whose name tells none."""
PREVIEW_SUFFIX = ".steps.png"

_SENSOR = re.compile(
    r"[-_ .]*(?:(?<![a-z])|(?![a-z])|(?-i:(?<=[a-z])(?=[A-Z][a-z]|UHF)))(?:{})(?![a-z])".format(
        "|".join(f"(?P<{sensor}>{names})" for sensor, names in SENSORS.items())
    ),
    re.IGNORECASE,
)


@dataclass(frozen=True, slots=True)
class Sample:
    name: PurePosixPath
    """Its path below the folder that was named, with no sensor and no suffix."""
    files: dict[str, Found] = field(default_factory=dict)
    """By source."""
    published_split: Split | None = None

    @property
    def source(self) -> str:
        """Its first file, as typed."""
        return self.files[sources_of([self])[0]].source


def find_recordings(paths: PathLike | Sequence[PathLike]) -> list[Found]:
    """The pattern files at or below the paths, without ctds's own previews and tables. To find none is an error."""
    roots = as_paths(paths)
    found = [file for file in find_files(roots, SUFFIXES) if not file.path.name.endswith(PREVIEW_SUFFIX)]
    own_outputs = find_own_outputs((file.path for file in found), roots)
    found = [file for file in found if file.path not in own_outputs]
    if not found:
        raise InputError(f"There is no image, CSV or XLSX file in {', '.join(map(str, roots))}.")
    return found


def match_samples(found: Sequence[Found]) -> tuple[list[Sample], list[Refusal]]:
    """Join the files whose paths differ only in the sensor, which is a word of the name or a whole folder."""
    samples: dict[str, Sample] = {}
    refused = []
    for file in found:
        sensor, place = _without_sensor(PurePosixPath(file.source))
        key = file.source if sensor == UNNAMED else fold(str(place))
        sample = samples.setdefault(key, Sample(_without_sensor(file.relative)[1]))
        if (first := sample.files.setdefault(sensor, file)) is not file:
            reason = f"{file.source} and {first.source} are both the {sensor} source of one sample. Remove one."
            refused.append(Refusal(source=file.source, reason=reason))
    return list(samples.values()), refused


def sources_of(samples: Sequence[Sample]) -> tuple[str, ...]:
    """Those that any of the samples has, in the order of their channels."""
    return tuple(source for source in (*SENSORS, UNNAMED) if any(source in sample.files for sample in samples))


def is_sensor(folder: str) -> bool:
    return bool(_SENSOR.fullmatch(folder))


def _without_sensor(path: PurePosixPath) -> tuple[str, PurePosixPath]:
    sensor, folders, stem = UNNAMED, [], path.stem
    for folder in path.parent.parts:
        if named := _SENSOR.fullmatch(folder):
            sensor = str(named.lastgroup)
        else:
            folders.append(folder)
    if named := _SENSOR.search(stem):
        sensor, stem = str(named.lastgroup), (stem[: named.start()] + stem[named.end() :]).strip("-_ .") or "_"
    return sensor, PurePosixPath(*folders, stem)
