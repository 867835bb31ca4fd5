"""Pascal VOC's conventions for masks, which LabelMe and CVAT follow too."""

from collections.abc import Sequence

CLASS_NAMES = "class_names.txt"
BACKGROUND = "_background_"
IGNORED = "__ignore__"


def get_palette_colour(index: int) -> int:
    """Return 0xRRGGBB. VOC distributes an index's bits over red, green and blue, from each one's highest bit down."""
    return sum((index >> bit & 1) << (8 * (2 - bit % 3) + 7 - bit // 3) for bit in range(8))


def format_class_list(classes: Sequence[str]) -> bytes:
    return "".join(f"{name}\n" for name in (BACKGROUND, *classes)).encode()
