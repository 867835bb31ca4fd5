"""What the path of a file suggests about its specimen. Every hint is later tested against the images."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path, PurePosixPath
from typing import Literal

from ctds.grouping.path_rules import GENERIC_DIRECTORIES, is_category_directory
from ctds.io.naming import class_in_path, fold

type HintType = Literal["specimen", "directory", "stem", "tile", "video", "origin"]

_START, _END = r"(?<![a-z0-9])", r"(?![a-z0-9])"
_SEPARATORS = " _-.#()[]"
_DATE = (
    r"(?:19|20)\d\d[-_.年]?[01]?\d[-_.月]?[0-3]?\d日?|[01]?\d月[0-3]?\d[日号]|[0-3]\d[-_.][0-3]\d(?:[-_.](?:20)?\d\d)?"
)
_CONDITION = re.compile(
    rf"""{_START}(?:{_DATE}
    |(?:day|week|date|session|cam|camera|view|angle|stage|step|phase|part|segment|seg|clip|exposure|zoom|light)
        (?:[ _-]?\d+|[ _-][a-z])?
    |(?:frame|shot|d|t|f)[ _-]?\d+|\d+(?:\.\d+)?[ _]?(?:kv|v|h|hr|hours?|min|days?|x|deg)
    |before|after|early|middle|late|initial|final|front|back|side|top|left|right|overview|detail|close[ _-]?up|macro
    |wide|morning|afternoon|monday|tuesday|wednesday|thursday|friday|saturday|sunday
    ){_END}
    |第[\d一二三四五六七八九十]+(?:天|日|周|次|阶段|段|部分|帧)|(?:相机|摄像头|机位|视角|阶段|片段)[\d一二三四五六七八九十a-z]*
    |\d+(?:千伏|小时|分钟)|试验[前后]|加压[前后]|正面|背面|侧面|初期|中期|后期|上午|下午""",
    re.VERBOSE | re.IGNORECASE,
)
"""The time, viewpoint or stage of a photograph, which says nothing of its specimen."""
_SPECIMEN = re.compile(
    r"(?:(?<![a-z0-9])(?:specimen|sample|spec|sp|s|board|coupon)|试样|样品|样本|试品|试件)[ _#-]?(?:no[._]?)?"
    r"(?P<id>\d{1,4}|(?<=[ _样品本件-])[a-z]\d{0,3})(?![a-z0-9])"
    r"|(?P<prefix>\d{1,4})[#号](?:试样|样品|样本|试品|试件)"
)
_CAMPAIGN = re.compile(r"(?:campaign|batch|series|experiment|lot)[ _-]?\w{0,4}|(?:19|20)\d\d|.*批.*")
_AUGMENTATION = (
    r"aug(?:ment(?:ed|ation)?)?|[hv]?flip(?:ped)?(?:[_-]?(?:h|v|lr|ud))?|mirror(?:ed)?|rot(?:ated?|ation)?"
    r"|crop(?:ped|s)?|tile[ds]?|patch(?:es)?|slice[ds]?|resized?|scaled?|noisy|noise|blur(?:red)?|bright(?:ness)?"
    r"|copy|orig(?:inals?)?|副本|增强|旋转|翻转|裁剪|原图"
)
_DERIVED_SUFFIX = re.compile(
    rf"(?:[ _.-]+(?:{_AUGMENTATION})(?:[ _-]*[xyrc]?\(?\d+\)?)*|[_-][xr]\d+[_-]?[yc]\d+|[_-]y\d+[_-]?x\d+)+$"
)
_DERIVED_DIRECTORY = re.compile(rf"(?:{_AUGMENTATION})[ _-]*\d*")
_ROBOFLOW = re.compile(r"(?P<name>.+?)(?P<frame>(?<=_mp4|_avi|_mov|_mkv)-\d+)?(?:_(?:jpe?g|png|bmp|tiff?))*\.rf\.\w+")
_TILE = re.compile(r"(?P<name>.+)[_-]\d{1,4}[_-]\d{1,4}")
_VIDEO_PART = re.compile(r"(?:[ _.-]*(?:part|pt|segment|seg|片段)[ _-]?\d+|[ _.-]*第\d+(?:段|部分))$")
_COUNTER_WORDS = re.compile(r"image|img|dsc[nf]?|photo|picture|pic|frame|capture|video|vid|num|no|图片|图像|照片")


@dataclass(frozen=True, slots=True)
class Hint:
    """Images with equal hints may show one specimen."""

    type: HintType
    scope: str
    """Hints with the same type and scope are siblings."""
    key: str
    is_weak: bool = False
    """The name suggests several specimens, as a day's or a camera's does."""


@dataclass(frozen=True, slots=True)
class NamedHint:
    hint: Hint
    group_name: str
    is_derived: bool = False
    """For an origin: the file is not the original itself."""


@dataclass(frozen=True, slots=True)
class _Directory:
    """What a directory's path says for all its files."""

    content: Path
    """The nearest ancestor that is not named after a split, a file type or an augmentation."""
    anchor: Path
    """`content` without the days, cameras and stages at its end."""
    anchor_scope: Path
    """The parent of `anchor`. For a name that is no counter, it is without days, cameras and stages too."""
    campaign: str
    specimen: tuple[str, str] | None
    is_specimen_in_import: bool
    """False if the directory that names the specimen holds the whole import."""
    is_category: bool


def get_hints(path: Path, depth: int, classes: tuple[str, ...], *, is_sequence: bool) -> list[NamedHint]:
    """Return the hints of the absolute `path`, `depth` directories below the ingested one."""
    directory = _parse_directory(path.parent, depth, classes)
    stem = _get_origin_stem(path.stem, is_sequence=is_sequence)
    short_stem = _remove_conditions(stem)
    remainder = fold(short_stem)
    hints = []

    specimen = directory.specimen if directory.is_specimen_in_import else None
    in_name = _find_specimen(short_stem)
    # Alone in a specimen's directory, `sample_2` counts photographs.
    is_counter = directory.anchor == directory.content and re.fullmatch(r"sample[ _-]?\d+", remainder)
    specimen = specimen or (None if is_counter else in_name)
    if key_and_name := specimen or directory.specimen:
        hints.append(NamedHint(Hint("specimen", directory.campaign, key_and_name[0], not specimen), key_and_name[1]))

    if not directory.is_category and (not is_sequence or not remainder):
        for candidate in dict.fromkeys((directory.anchor, directory.content)):
            is_weak = candidate != directory.anchor
            name = candidate.name
            parent = candidate.parent if is_weak else directory.anchor_scope
            hints.append(NamedHint(Hint("directory", str(parent), name, is_weak), str(parent / name)))

    is_distinctive = bool(re.search(r"[^\W\d_]", _COUNTER_WORDS.sub("", remainder)))
    is_class = class_in_path(PurePosixPath(remainder), classes) and not re.search(r"\d", remainder)
    # `12_day3` names a specimen, while in `day3_12` the counter may restart each day.
    is_leading_number = bool(re.search(r"\d", remainder)) and stem.startswith(short_stem) and stem != short_stem
    if not is_class and (is_distinctive or is_leading_number):
        scope = directory.anchor if is_distinctive else directory.content
        hints.append(NamedHint(Hint("stem", str(scope), remainder), short_stem))
    if (tile := _TILE.fullmatch(stem)) and _has_identifier(_remove_conditions(tile["name"])):
        hints.append(NamedHint(Hint("tile", str(directory.content), fold(tile["name"])), tile["name"]))
    if _has_identifier(stem):
        # `train/001` and `test/001` are usually numbered independently, but Roboflow keeps the original names.
        scope = directory.content if is_distinctive or ".rf." in path.name else path.parent
        hints.append(NamedHint(Hint("origin", str(scope), fold(stem)), stem, is_derived=stem != path.stem))
    return hints


def _has_identifier(name: str) -> bool:
    return bool(re.search(r"[^\W_]", _COUNTER_WORDS.sub("", fold(name))))


def _get_origin_stem(stem: str, *, is_sequence: bool) -> str:
    """Return the stem of the file from which this one was exported, augmented, tiled or cut."""
    if match := _ROBOFLOW.fullmatch(stem):
        stem = match["name"]
    suffix = (_VIDEO_PART if is_sequence else _DERIVED_SUFFIX).search(stem.lower())
    return stem[: suffix.start()] if suffix else stem


def _remove_conditions(name: str) -> str:
    return re.sub(r"[ _-]{2,}", "_", _CONDITION.sub("", name)).strip(_SEPARATORS)


def _is_condition_directory(name: str) -> bool:
    """Return True for one day, camera or stage. `T3` and `2026-03-01_30kV` may well name a test of one specimen."""
    return bool(_CONDITION.fullmatch(name)) and not re.fullmatch(r"[a-z][ _-]?\d+", name, re.IGNORECASE)


def _find_specimen(name: str) -> tuple[str, str] | None:
    """Return the identifier without leading zeros, and the words that give it."""
    match = _SPECIMEN.search(name.lower())
    if match is None:
        return None
    return (match["id"] or match["prefix"]).lstrip("0") or "0", name[match.start() : match.end()]


@lru_cache(4096)  # the same directories come up for every file
def _parse_directory(directory: Path, depth: int, classes: tuple[str, ...]) -> _Directory:
    def is_transparent(path: Path) -> bool:
        name = fold(path.name)
        return (
            name in GENERIC_DIRECTORIES or bool(_DERIVED_DIRECTORY.fullmatch(name)) or is_category_directory(name, ())
        )

    content = directory
    while is_transparent(content):
        content = content.parent
    anchor = content
    while anchor.name and (is_transparent(anchor) or _is_condition_directory(anchor.name)):
        anchor = anchor.parent
    scope = anchor.parent
    while re.search(r"[^\W\d_]", anchor.name) and len(anchor.name) > 1 and _is_condition_directory(scope.name):
        scope = scope.parent
    imported_names = directory.parts[len(directory.parts) - depth :]
    names = [_remove_conditions(name) for name in reversed(imported_names)]
    specimen = next(filter(None, map(_find_specimen, names)), None)
    anchor_name = _remove_conditions(anchor.name)
    # Above the import, only a name that says nothing else counts: a home directory may be called s1234.
    outer = _find_specimen(anchor_name) if _SPECIMEN.fullmatch(anchor_name.lower()) else None
    skipped_names = directory.parts[len(content.parts) :]
    return _Directory(
        content=content,
        anchor=anchor,
        anchor_scope=scope,
        campaign="/".join(_get_campaign_names(directory.parts, classes)),
        specimen=specimen or outer,
        is_specimen_in_import=specimen is not None,
        is_category=any(is_category_directory(name, classes) for name in (content.name, *skipped_names)),
    )


def _get_campaign_names(parts: Sequence[str], classes: tuple[str, ...]) -> list[str]:
    """Return the directory names below which specimens are numbered afresh."""
    return [
        name
        for name in map(fold, parts)
        if _CAMPAIGN.fullmatch(name) or (class_in_path(PurePosixPath(name), classes) and not re.search(r"\d", name))
    ]
