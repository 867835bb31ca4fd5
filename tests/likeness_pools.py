"""Generated pools whose true groups are known, and the transforms by which a photograph gets copied."""

from dataclasses import dataclass, replace
from pathlib import Path

import cv2
import numpy as np

from ctds.grouping.clustering import assign_groups
from ctds.grouping.fingerprints import fingerprint
from ctds.grouping.name_hints import Hint, NamedHint, get_hints
from ctds.grouping.runs import Member
from ctds.synthetic.specimens import KINDS, grow_specimen

ROOT = Path("/data/photos").absolute()


@dataclass(frozen=True)
class Photo:
    name: str
    image: np.ndarray
    specimen: str
    has_trace: bool | None = None
    """None leaves it to the label-free estimate."""
    explicit_group: str | None = None
    group: str | None = None
    evidence: str | None = None
    path: str | None = None
    """Below the ingested directory. Frames of a video have the same one, ending in .avi."""


def to_member(photo, estimated_fraction):
    has_trace = estimated_fraction > 0 if photo.has_trace is None else photo.has_trace
    path, hints = ROOT / (photo.path or "image.png"), []
    if photo.path:
        is_sequence = path.suffix == ".avi"
        hints = get_hints(path, photo.path.count("/"), KINDS, is_sequence=is_sequence)
        hints += [NamedHint(Hint("video", "", str(path)), photo.path)] * is_sequence
    state = photo.explicit_group, photo.group, photo.evidence
    return Member(photo.name, photo.name, has_trace, *state, str(path.parent), tuple(hints))


def run_grouping(photos, **options):
    images = {photo.name: photo.image for photo in photos}
    fingerprints = {name: fingerprint(image) for name, image in images.items()}
    members = [to_member(photo, fingerprints[photo.name].trace) for photo in photos]
    return assign_groups(members, lambda name: fingerprints[name].data, images.__getitem__, **options)


def get_groups(photos, **options):
    assignments = run_grouping(photos, **options).assignments
    return {photo.name: assignment.group for photo, assignment in zip(photos, assignments, strict=True)}


def import_in_batches(batches, **options):
    """Return the photos with the groups that they have after the last batch."""
    stored = []
    for batch in batches:
        photos = [*stored, *batch]
        stored = [
            replace(photo, group=assignment.group, evidence=photo.evidence or assignment.evidence)
            for photo, assignment in zip(photos, run_grouping(photos, **options).assignments, strict=True)
        ]
    return stored


def count_errors(photos):
    """Return the surplus specimens in groups and the surplus groups of specimens, apart from empty frames."""
    pairs = {(photo.specimen, photo.group) for photo in photos if photo.has_trace is not False}
    specimens, groups = map(set, zip(*pairs, strict=True))
    return len(pairs) - len(groups), len(pairs) - len(specimens)


def declare_specimens(photos):
    return [replace(photo, explicit_group=photo.specimen) for photo in photos]


def make_sequences(rng, specimen_count, frame_count, size=(320, 256), background="own", empty_fraction=0.2):
    """Labelled sequences. The board is each specimen's "own", the very "same" for all, or "plain" grey."""
    board = next(grow_specimen(rng, "dendritic", 1, size, empty_share=1))[0]
    if background == "plain":
        board = np.full_like(board, 170)
    photos = []
    for number in range(specimen_count):
        frames = grow_specimen(rng, KINDS[number % 2], frame_count, size, empty_share=empty_fraction)
        for index, (image, mask) in enumerate(frames):
            if background != "own":
                burnt = board * np.where(mask, 0.25, 1)[..., None] + rng.normal(0, 4, (*mask.shape, 1))
                image = burnt.clip(0, 255).astype(np.uint8)
            photos.append(Photo(f"s{number}/{index}", image, f"s{number}", bool(mask.any())))
    return photos


def arrange_photos(photos, layout):
    """Give the photos of `make_sequences` the paths of a `LAYOUTS` template, and sort them as ingest would."""
    frame_count = 1 + max(int(photo.name.partition("/")[2]) for photo in photos)
    arranged = []
    for photo in photos:
        number, frame = map(int, photo.name[1:].split("/"))
        fields = {"number": number, "frame": frame, "stage": 1 + 3 * frame // frame_count, "parity": frame % 2}
        counter = (37 * number + 11 * frame) % 101 * 100 + frame
        arranged.append(replace(photo, path=layout.format(word=f"x{number:02}q", counter=counter, **fields)))
    return sorted(arranged, key=lambda photo: photo.path)


LAYOUTS = {
    "specimen": "{word}/{frame:02}.png",
    "date/named specimen": "2026-03-1{frame}/S{number:02}.png",
    "date/counter": "2026-03-1{frame}/IMG_{counter:05}.png",
    "unexplained directory/counter": "k{stage}/IMG_{counter:05}.png",
    "camera/counter": "相机{parity}/IMG_{counter:05}.png",
    "day/specimen": "第{stage}天/{word}/{frame:02}.png",
    "specimen/stage": "{word}/{stage}0kV/{frame:02}.png",
    "specimen/unexplained directory": "{word}/k{stage}/{frame:02}.png",
    "video": "{word}.avi",
    "video in unrelated files": "MVI_{stage}{number:02}.avi",
}


def compress(image, quality=50):
    return cv2.imdecode(cv2.imencode(".jpg", image, [cv2.IMWRITE_JPEG_QUALITY, quality])[1], cv2.IMREAD_UNCHANGED)


def warp(image, shift=0.0, zoom=1.0, degrees=0.0, border=cv2.BORDER_REFLECT):
    height, width = image.shape[:2]
    matrix = cv2.getRotationMatrix2D((width / 2, height / 2), degrees, zoom)
    matrix[:, 2] += shift * width, -0.6 * shift * height
    return cv2.warpAffine(image, matrix, (width, height), borderMode=border)


def crop(image, left, top, right, bottom):
    """The bounds are fractions of the width and height."""
    height, width = image.shape[:2]
    return image[int(top * height) : int(bottom * height), int(left * width) : int(right * width)].copy()


def adjust_exposure(image, gain=1.0, gamma=1.0):
    return (255 * gain * (image / 255) ** gamma).clip(0, 255).astype(np.uint8)


TRANSFORMS = {
    "JPEG 50": compress,
    "half size": lambda image: cv2.resize(image, None, fx=0.5, fy=0.5, interpolation=cv2.INTER_AREA),
    "shift 1%": lambda image: warp(image, 0.01),
    "shift 6%, black border": lambda image: warp(image, 0.06, border=cv2.BORDER_CONSTANT),
    "gain 0.6": lambda image: adjust_exposure(image, 0.6),
    "gain 1.3": lambda image: adjust_exposure(image, 1.3),
    "gamma 0.7": lambda image: adjust_exposure(image, gamma=0.7),
    "blur": lambda image: cv2.GaussianBlur(image, (5, 5), 1.2),
    "flip": lambda image: cv2.flip(image, 1),
    "zoom 4%": lambda image: warp(image, zoom=1.04),
    "zoom 10%": lambda image: warp(image, zoom=1.1),
    "zoom -20%": lambda image: warp(image, zoom=0.8),
    "rotation 2°": lambda image: warp(image, degrees=2),
    "shift, gain and JPEG": lambda image: compress(adjust_exposure(warp(image, 0.025), 1.15), 70),
    "rotation 90°": lambda image: np.rot90(image).copy(),
    "rotation 37°, black corners": lambda image: warp(image, degrees=37, border=cv2.BORDER_CONSTANT),
    "flip, rotation 160° and JPEG": lambda image: compress(warp(cv2.flip(image, 0), degrees=160), 80),
    "crop, stretched to 416x416": lambda image: cv2.resize(crop(image, 0.1, 0.2, 0.8, 0.9), (416, 416)),
    "tile of a quarter": lambda image: crop(image, 0.2, 0.25, 0.7, 0.75),
    "tile of a sixteenth": lambda image: crop(image, 0.25, 0.35, 0.5, 0.6),
}
