"""One square, as each annotation tool writes it."""

import base64
import io
import json

import numpy as np
import PIL.Image
from pycocotools import mask as coco_masks

from ctds.label_formats.brush import encode_brush
from label_files import HEIGHT, WIDTH, block

EDGES = [(8, 8), (16, 8), (16, 16), (8, 16)]
CENTRES = [(8, 8), (15, 8), (15, 15), (8, 15)]
RLE = {"size": [HEIGHT, WIDTH], "counts": coco_masks.encode(np.asfortranarray(block()))["counts"].decode()}


def coco(*segmentations, name="a.jpg", label="Clustered"):
    return {
        "images": [{"id": 7, "file_name": name, "width": WIDTH, "height": HEIGHT}],
        "categories": [{"id": 0, "name": "unused"}, {"id": 40, "name": label}],
        "annotations": [{"image_id": 7, "category_id": 40, "segmentation": one} for one in segmentations],
    }


def labelme(*shapes):
    listed = [{"label": "Clustered", "shape_type": kind, "points": points, **more} for kind, points, more in shapes]
    return {"shapes": listed, "imagePath": "..\\old\\name.jpg", "imageWidth": WIDTH, "imageHeight": HEIGHT}


def cvat(*shapes):
    return f'<annotations><image name="a.jpg" width="{WIDTH}" height="{HEIGHT}">{"".join(shapes)}</image></annotations>'


def studio(*results, image="/data/upload/1/0123abcd-a.jpg", **annotation):
    sized = [{"id": "r", "original_width": WIDTH, "original_height": HEIGHT, **result} for result in results]
    return [{"data": {"image": image}, "annotations": [{"result": sized, **annotation}]}]


def png_text(mask):
    data = io.BytesIO()
    PIL.Image.fromarray(mask).save(data, "PNG")
    return base64.b64encode(data.getvalue()).decode()


BRUSH = {"type": "brushlabels", "value": {"rle": encode_brush(block() > 0), "brushlabels": ["Clustered"]}}
PERCENT = [[100 * x / WIDTH, 100 * y / HEIGHT] for x, y in EDGES]
SQUARES = {
    "coco polygon": ("x.json", coco([np.ravel(EDGES).tolist()])),
    "coco compressed": ("x.json", coco(RLE, name="C:\\Users\\x\\shots\\A.JPG")),
    "coco runs": ("x.json", coco({"size": [HEIGHT, WIDTH], "counts": [264, *[8, 24] * 7, 8, 1040]})),
    "coco with a mark": ("x.json", "\ufeff" + json.dumps(coco(RLE, name="JPEGImages/a.jpg"))),
    "labelme polygon": ("a.json", labelme(("polygon", CENTRES, {}))),
    "labelme mask": ("a.json", labelme(("mask", [(8, 8), (15, 15)], {"mask": png_text(np.ones((8, 8), np.uint8))}))),
    "cvat polygon": ("x.xml", cvat('<polygon label="Clustered" points="8,8;16,8;16,16;8,16"/>')),
    "cvat mask": ("x.xml", cvat('<mask label="Clustered" rle="8, 64" left="8" top="7" width="8" height="9"/>')),
    "studio brush": ("x.json", studio(BRUSH)),
    "studio local file": ("x.json", studio(BRUSH, image="/data/local-files/?d=my%20shots/a.jpg")),
    "studio cloud file": ("x.json", studio(BRUSH, image="https://example.org/bucket/a.jpg?signature=1")),
    "studio polygon": (
        "x.json",
        studio(
            {"type": "polygon", "value": {"points": PERCENT}}, {"type": "labels", "value": {"labels": ["Clustered"]}}
        ),
    ),
    "yolo": ("a.txt", "1 " + " ".join(f"{x / WIDTH:.6f} {y / HEIGHT:.6f}" for x, y in EDGES) + "\r\n\r\n"),
}
