"""One image's label as any format gives it: its image, the values that it uses, and how to rasterise it."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from enum import Enum, StrEnum, auto
from pathlib import Path
from typing import Literal

from ctds.arrays import Mask

NO_TRACE, UNUSABLE = "no trace", "unusable"
"""The choices, tags or flags with which an annotator marks a whole image."""


@dataclass(frozen=True, slots=True)
class LabelValue:
    """What a label file uses for a class: a name, a number or a colour."""

    text: str
    """The class name if there is one, else the number or #rrggbb."""
    named_by: Literal["name", "class list"] | None = "name"
    """None if `text` is not a name."""
    aliases: tuple[str, ...] = ()
    """Other spellings that --map may use, such as the number and the colour behind a name."""
    position: int | None = None
    """The 1-based class index that an unnamed number implies."""
    is_binary: bool = False
    """It is the only foreground value of its set, so a sheet or a path may give its class."""
    default_index: int | None = None
    """0 or `IGNORE`, for a value that means so by convention."""


class ShapeType(StrEnum):
    MASK = "mask"
    POLYGON = "polygon"
    LINE = "line"
    BOX = "box"
    POINT = "point"

    @property
    def has_outline(self) -> bool:
        """Whether the shape gives the trace's own pixels, and not only its location."""
        return self not in (ShapeType.BOX, ShapeType.POINT)


class LabelStatus(Enum):
    ANNOTATED = auto()
    """It has pixels of a class, or states that there is no trace."""
    UNANNOTATED = auto()
    """It has no shapes, in a format that also lists images which nobody annotated."""
    NO_OUTLINE = auto()
    """It has only boxes or points."""
    EXCLUDED = auto()
    """The annotator skipped the image or marked it as unusable."""
    INVALID = auto()


type ClassIndices = Mapping[LabelValue, int]
type Rasteriser = Callable[[int, int, ClassIndices], Mask]
"""Takes the image's width and height, and the class index of each value."""


@dataclass(frozen=True, slots=True, eq=False)
class Label:
    file: Path
    status: LabelStatus
    image_paths: tuple[str, ...] = ()
    """The image's path as the file records it, likeliest first. It is compared with names, and never opened."""
    is_per_image: bool = True
    """The file labels one image, and is named after it."""
    values: frozenset[LabelValue] = frozenset()
    """Those that need a class."""
    box_values: frozenset[LabelValue] = frozenset()
    """Those of boxes and points, which are ignored unless their value is mapped to the background."""
    rasterise: Rasteriser | None = None
    """Set if `status` is ANNOTATED."""
    size: tuple[int, int] | None = None
    """The width and height that it was annotated at, where they matter and the file records them."""
    shape_types: tuple[ShapeType, ...] = ()
    page_index: int | None = None
    """Its page in a mask stack."""
    page_count: int = 1
    modified_time: float | None = None
    """The annotation's own, in POSIX seconds."""
    is_prediction: bool = False
    """Its shapes carry a model's confidence."""
    error: str = ""
    """Why `status` is INVALID."""

    @property
    def image_name(self) -> str:
        return self.file.stem if self.is_per_image else self.image_paths[0][-100:]

    @property
    def title(self) -> str:
        """The label as the subject of a message."""
        file = self.file.as_posix()
        if self.page_index is not None:
            return f"Page {self.page_index + 1} of {file}"
        return file if self.is_per_image else f"The label of {self.image_name} in {file}"


def make_invalid_label(file: Path, error: object, image_paths: tuple[str, ...] = ()) -> Label:
    """Return a rejected label. `image_paths` identifies the entry of a file that labels many images."""
    return Label(file, LabelStatus.INVALID, image_paths, is_per_image=not image_paths, error=str(error))
