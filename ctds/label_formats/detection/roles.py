"""The words with which people mark a file or directory as holding images or masks."""

import re
from functools import lru_cache
from typing import Literal

from ctds.io.images import IMAGE_SUFFIXES
from ctds.io.naming import fold, words

_IMAGE = "images?|imgs?|jpegimages|photos?|pictures?|inputs?|originals?|图像|图片|原图"
_MASK = (
    "masks?|labels?|lbls?|gts?|ground[ _-]?truths?|annotations?|annots?|anns?|segs?|segmentations?|掩膜|掩码|标签|标注"
)
_PUBLISHED_MASK_DIRECTORIES = (
    "segmentation (?:class|object)(?: png| aug| raw| npy| visualization)?|labelme|panoptic|(?:1 st|2 nd) manual"
    "|predictions?|gt (?:fine|coarse)|masks (?:machine|human|instances?)|(?:(?<=train )|(?<=test )|(?<=val ))lab"
)
_IMAGE_DIRECTORY = re.compile(rf"\b(?:left img 8 bit|videos?|视频|{_IMAGE})\b")
_MASK_DIRECTORY = re.compile(rf"\b(?:{_PUBLISHED_MASK_DIRECTORIES}|{_MASK})\b")
_FORMAT = re.compile(r"\b(?:json|xml|txt|png|jpe?g|tiff?|bmp|coco|voc|yolo|cvat|binary|dir)s?\b")
_SPLIT = re.compile(r"(?:obj_)?(?:train|val|test).*|训练集?|验证集?|测试集?")
_BETWEEN_UNSPACED = re.compile(r"(?<=[^\x00-\x7f]) (?=[^\x00-\x7f])")


def _compile_affix(affixes: str, suffixes: str) -> re.Pattern[str]:
    return re.compile(rf"^(?:{affixes})(?:[ _.-]+|(?=\d))|(?:[ _.-]+|(?<=\d))(?:{affixes}|{suffixes})$")


_IMAGE_AFFIX = _compile_affix(f"{_IMAGE}|frame", "raw|rgb|training|test|sat|leftimg8bit")
_MASK_AFFIX = _compile_affix(
    _MASK, r"1stho|2ndho|manual\d?|target|(?:gtfine|gtcoarse)_[a-z]+|(?:label|instance)(?:train)?ids"
)


def _normalise(directory_name: str) -> str:
    # CamVid joins the words, as in `trainannot`.
    return _BETWEEN_UNSPACED.sub("", " ".join(words(re.sub(r"(?<=[a-z])(?=annot$)", " ", directory_name))))


@lru_cache(maxsize=4096)
def get_directory_role(directory_name: str) -> Literal["images", "masks"] | None:
    """`train_images` holds images; `masks` and `label_images` hold masks."""
    name = _normalise(directory_name)
    return "masks" if _MASK_DIRECTORY.search(name) else "images" if _IMAGE_DIRECTORY.search(name) else None


@lru_cache(maxsize=4096)
def strip_role(directory_name: str) -> str:
    """Return the name without its role or format: `train` for `train_masks`, and nothing for `labels_json`."""
    name = _normalise(directory_name)
    remainder = _FORMAT.sub("", _IMAGE_DIRECTORY.sub("", _MASK_DIRECTORY.sub("", name)))
    return fold(directory_name) if remainder == name else "_".join(remainder.split())


def is_split_name(name: str) -> bool:
    """Return True for a result of `strip_role` such as `train2017`, `valid` or CVAT's `obj_train_data`."""
    return bool(_SPLIT.fullmatch(name))


def get_image_stem(file_name: str) -> str:
    """Return the folded name without an image suffix. Any other dot is part of it."""
    stem, dot, suffix = fold(file_name).rpartition(".")
    return stem if dot + suffix in IMAGE_SUFFIXES else fold(file_name)


def strip_image_affix(stem: str) -> str:
    """Return `001` for `001_image` or `img_001`."""
    return _IMAGE_AFFIX.sub("", stem)


def strip_mask_affix(stem: str) -> str:
    """Return `001` for `001_mask`, `mask_001` or `001.jpg_mask`."""
    return get_image_stem(_MASK_AFFIX.sub("", stem))
