"""Each parser as a function of bytes, with valid inputs to start from. The property tests and the fuzzer share them."""

import io
import json
import re
import struct
import zipfile
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path, PurePosixPath

import numpy as np
import openpyxl
import PIL.Image

from ctds.arrays import IGNORE
from ctds.errors import InputError
from ctds.io.images import decode_image, encode_png
from ctds.io.sheets import read_sheet
from ctds.io.walk import Found
from ctds.label_formats import rle
from ctds.label_formats.brush import decode_brush
from ctds.label_formats.class_list import parse_class_list
from ctds.label_formats.manifest import ManifestRow, parse_manifest
from ctds.label_formats.reading import LabelOptions, LabelSet
from ctds.prpd.grabcut import Preparation, make_grey
from ctds.prpd.recordings import read_recording
from label_files import CLASSES, HEIGHT, WIDTH, block
from label_samples import BRUSH, CENTRES, RLE, SQUARES, cvat, labelme, png_text, studio

_NUMBERS = [0, 1, -1, 0.5, 255, 2**31, -(2**31), 2**63, 10**30, 1e308, -1e308, float("nan"), float("inf")]
_ODD = [*_NUMBERS, None, True, "", "\0", "../..", "x" * 5000, "mask", "circle", "labels", [], [[]], [1, 2], {}]


@dataclass(frozen=True)
class Target:
    parse: Callable[[bytes, Path], object]
    """Takes the input and an empty folder. It may raise `InputError`, and nothing else."""
    seeds: list[bytes]

    def run(self, data, folder):
        """Whether the input was accepted."""
        with suppress(InputError):
            self.parse(data, folder)
            return True
        return False


def _labels(name, data, folder):
    (folder / name).write_bytes(data)
    image = Found(folder / "a.jpg", PurePosixPath("a.jpg"), "a.jpg")
    labels = LabelSet(folder / name, [image], LabelOptions(CLASSES, "clustered", {"*": "dendritic"}))
    imported = labels.read_label(image, WIDTH, HEIGHT)
    labels.summarise()
    if imported is None:
        raise InputError("no label")
    mask = imported.mask
    assert mask.shape == (HEIGHT, WIDTH) and mask.dtype == np.uint8 and np.isin(mask, (0, 1, 2, IGNORE)).all()


def _sheet(name, data, folder):
    (folder / name).write_bytes(data)
    sheet = read_sheet(folder / name)
    sheet.match(PurePosixPath("S1/a.jpg"), "S1")
    sheet.unmatched()


def _recording(data, folder):
    (path := folder / "pattern.csv").write_bytes(data)
    assert make_grey(read_recording(path), Preparation(), "pattern").shape == (100, 100)


def _image(data, _):
    image = decode_image(data, "image").image
    assert image.dtype == np.uint8 and image.size and image.shape[2:] in ((), (3,))


def _workbook(data, folder):
    """The input is the worksheet's XML, since nearly any change to the archive would only break its checksum."""
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as book:
        for name, part in (_BOOK | {_WORKSHEET: data}).items():
            book.writestr(name, part)
    _sheet("sheet.xlsx", archive.getvalue(), folder)


def _book_parts():
    book, data = openpyxl.Workbook(), io.BytesIO()
    for row in (["Title"], ["file", "group", "kV", "time"], ["a.jpg", "S1", 12.5, "0:01:30"], ["b.jpg", None, True, 3]):
        book.active.append(row)
    book.active.merge_cells("B3:B4")
    book.save(data)
    with zipfile.ZipFile(data) as archive:
        return {name: archive.read(name) for name in archive.namelist()}


def _text(data):
    return data.decode(errors="replace")


def _class_lists(data, _):
    for name in ("classes.txt", "classes.json"):
        with suppress(InputError):
            parse_class_list(Path(name), _text(data))
    parse_class_list(Path("data.yaml"), _text(data))


def _samples(tool, *more):
    contents = [content for kind, (_, content) in SQUARES.items() if kind.startswith(tool)] + list(more)
    return [(content if isinstance(content, str) else json.dumps(content)).encode() for content in contents]


def _mask_file(mode, format):
    data = io.BytesIO()
    PIL.Image.fromarray(block(255) + block(2, 10)).convert(mode).save(data, format)
    return data.getvalue()


_BOOK, _WORKSHEET = _book_parts(), "xl/worksheets/sheet1.xml"
_BITMASK = {"type": "bitmasklabels", "value": {"bitmasklabels": ["x"], "imageDataURL": "," + png_text(block(255))}}
_SUPERVISELY = {
    "size": {"width": WIDTH, "height": HEIGHT},
    "tags": [],
    "objects": [
        {"classTitle": "x", "bitmap": {"data": png_text(block(255)), "origin": [1, 2]}},
        *(
            {"classTitle": "x", "geometryType": name, "points": {"exterior": CENTRES, "interior": [CENTRES]}}
            for name in ("polygon", "line", "rectangle")
        ),
    ],
}
_CITYSCAPES = {"imgWidth": WIDTH, "imgHeight": HEIGHT, "objects": [{"label": "x", "polygon": CENTRES}]}
_PLAIN = [("L", "PNG"), ("P", "PNG"), ("RGBA", "PNG"), ("1", "BMP"), ("RGB", "JPEG"), ("P", "GIF")]
_MASKS = [*_PLAIN, ("F", "TIFF")]
_IMAGES = [*_PLAIN, ("CMYK", "JPEG"), ("I;16", "TIFF"), ("I;16", "PPM"), ("RGBA", "WEBP"), ("RGBA", "TIFF")]
_BIT_FIELDS = struct.pack("<2sI4xIIiiHHI20x3I16x", b"BM", 82, 66, 40, 2, 2, 1, 32, 3, 0xFF, 0xFF00, 0xFF0000)
_MATRIX = "\n".join(",".join(str(row * column % 7) for column in range(9)) for row in range(9))

TARGETS = {
    "images": Target(
        _image, [*(_mask_file(*kind) for kind in _IMAGES), _BIT_FIELDS, encode_png(np.full((4, 4, 3), 4000, np.uint16))]
    ),
    "recordings": Target(
        _recording,
        [b"Title\nphase (deg);amplitude (dBm);count\n10,5;-40;2\n200;-31,5;1\n", b"10,1.5\n200,3\n", _MATRIX.encode()],
    ),
    "masks": Target(partial(_labels, "a.png"), [_mask_file(*kind) for kind in _MASKS]),
    "coco": Target(partial(_labels, "x.json"), _samples("coco")),
    "labelme": Target(partial(_labels, "a.json"), _samples("labelme", labelme(("circle", [(9, 9), (3, 4)], {})))),
    "label-studio": Target(partial(_labels, "x.json"), _samples("studio", studio(_BITMASK))),
    "cvat": Target(
        partial(_labels, "x.xml"),
        _samples(
            "cvat",
            cvat(
                '<ellipse label="x" cx="9" cy="9" rx="4" ry="2" rotation="5"/>',
                '<polyline label="x" points="1,2;30,4"/>',
                '<box label="x" xtl="1" ytl="2" xbr="9" ybr="8"/>',
            ),
        ),
    ),
    "supervisely": Target(partial(_labels, "a.json"), [json.dumps(_SUPERVISELY).encode()]),
    "cityscapes": Target(partial(_labels, "a.json"), [json.dumps(_CITYSCAPES).encode()]),
    "yolo": Target(partial(_labels, "a.txt"), _samples("yolo", "0 0.1 0.1 0.5 0.1 0.3 0.9 0.8\n1 0.5 0.5 0.1 0.1\n")),
    "class-lists": Target(_class_lists, [b"names: [a, b]\n", b"names:\n  0: a\n", b"# x\nbackground:0,0,0::\n"]),
    "manifest": Target(
        lambda data, _: parse_manifest(_text(data)),
        [
            ",".join(ManifestRow.model_fields).encode()
            + b'\r\nval/images/a.png,"\'=a",7,val,,0f,True,1e,2d,blind,True\r\n'
        ],
    ),
    "rle": Target(lambda data, _: rle.expand(data, WIDTH, HEIGHT), [RLE["counts"].encode()]),
    "brush": Target(lambda data, _: decode_brush(list(data), WIDTH, HEIGHT), [bytes(BRUSH["value"]["rle"])]),
    "csv": Target(
        partial(_sheet, "sheet.csv"),
        [b"Title\n\nfile;Group;class;kV;time (min)\nS1/a.jpg;007;x;1,5;3\n", b'specimen,time\n"S1",2024-01-02 03:04\n'],
    ),
    "xlsx": Target(_workbook, [_BOOK[_WORKSHEET]]),
}


def mutate(data, rng):
    """Change one value and keep the syntax where there is any, since most changed bytes stop at the first check."""
    with suppress(ValueError, RecursionError):
        if places := list(_places(document := json.loads(data))):
            holder, key = rng.choice(places)
            if rng.random() < 0.2:
                del holder[key]
            else:
                holder[key] = rng.choice(_ODD)
            return json.dumps(document).encode()
    if rng.random() < 0.6 and (numbers := list(re.finditer(rb"\d+(\.\d+)?", data))):
        start, end = rng.choice(numbers).span()
        return data[:start] + str(rng.choice(_NUMBERS)).encode() + data[end:]
    start = rng.randint(0, len(data))
    return data[:start] + rng.randbytes(rng.randint(0, 2)) + data[start + rng.randint(0, 2) :]


def _places(value):
    for key in value if isinstance(value, dict) else range(len(value))[:8] if isinstance(value, list) else ():
        yield value, key
        yield from _places(value[key])
