"""Measuring the trace in every image of a project."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from ctds.morphometry.calibration_lookup import (
    CalibrationEvidence,
    ResolvedCalibration,
    resolve_calibrations,
    select_calibrated_groups,
)
from ctds.morphometry.causes import CalibrationCause
from ctds.morphometry.descriptors import Shape
from ctds.morphometry.error_bar import ErrorBar, compute_error_bar
from ctds.morphometry.pose_lookup import load_poses
from ctds.morphometry.result_tables import TableOutput, TableRow, append_attributes
from ctds.morphometry.shapes import Basis, MeasurementJob, get_basis, measure_shapes
from ctds.records import Record, Split
from ctds.storage.calibrations import load_calibrations
from ctds.storage.images import Entry
from ctds.storage.labels import Provenance
from ctds.storage.project import PathLike, Project
from ctds.storage.source_files import load_source_files

if TYPE_CHECKING:
    import pandas

_QUALIFIERS = ("ignored_px", "scale_evidence", "scale_withheld", "electrode_withheld")


class MeasuredImage(Shape):
    """All classes of one image together."""

    id: str
    source: str
    group: str
    split: Split | None
    time: float | None
    width: int
    height: int
    basis: Basis
    provenance: Provenance | None
    """Of the stored label. None for a prediction."""
    ignored_px: int
    """Pixels that the label ignores, such as an imported box. They may hide more trace than was measured."""
    scale_evidence: CalibrationEvidence | None
    scale_withheld: CalibrationCause | None
    """Why the image has no millimetres although the project has a scale."""
    electrode_withheld: CalibrationCause | None
    classes: dict[str, Shape]
    attributes: dict[str, str]


class MeasurementResult(Record):
    images: list[MeasuredImage]
    model: str | None
    """What made the predictions. None for the label-free guess."""
    error: ErrorBar | None
    """None when nothing was predicted, or no held-out label shows a trace."""
    out: str | None

    def to_frame(self) -> pandas.DataFrame:
        """Return the table that `out` gets. A sheet column is numeric if that changes none of its cells."""
        import pandas

        frame = pandas.DataFrame(_build_rows(self.images))
        attribute_names = {name for image in self.images for name in image.attributes}
        for heading in {f"sheet_{name}" if f"sheet_{name}" in frame else name for name in attribute_names}:
            cells = frame[heading].dropna()
            numbers = pandas.to_numeric(cells, errors="coerce").dropna()
            if [f"{number:.15g}" for number in numbers] == cells.tolist():
                frame[heading] = numbers
        return frame


def measure(project: Project, out: PathLike | None = None, *, overwrite: bool = False) -> MeasurementResult:
    """Measure each image's label, or its prediction where it has none.

    `out`, a CSV or XLSX file, gets a row for each image and class, with the columns of the sheet. `overwrite` allows
    replacing a file that this command did not write, or that has changed since.
    """
    project.images.require()
    output = None if out is None else TableOutput(project, "measure", out, overwrite=overwrite)
    images = project.images.all()
    calibrations = _find_calibrations(project, images)
    jobs = [
        MeasurementJob(image, get_basis(image), calibration.get_calibration())
        for image, calibration in zip(images, calibrations, strict=True)
    ]
    measured = [
        MeasuredImage(
            **dict(shapes.whole),
            id=image.id,
            source=image.source,
            group=image.group,
            split=image.role,
            time=image.time,
            width=image.width,
            height=image.height,
            basis=get_basis(image),
            provenance=image.label and image.label.provenance,
            ignored_px=shapes.ignored_px,
            scale_evidence=calibration.scale.evidence,
            scale_withheld=calibration.scale.cause,
            electrode_withheld=calibration.electrode.cause,
            classes=dict(zip(project.config.classes, shapes.classes, strict=True)),
            attributes=dict(image.attributes),
        )
        for image, calibration, shapes in zip(images, calibrations, measure_shapes(project, jobs), strict=True)
    ]
    if output:
        output.write_rows(_build_rows(measured))
    has_predictions = any(job.basis == "prediction" for job in jobs)
    electrodes = {image.id: c.electrode.value for image, c in zip(images, calibrations, strict=True)}
    return MeasurementResult(
        images=measured,
        model=project.models.current(),
        error=compute_error_bar(project, electrodes) if has_predictions else None,
        out=str(output.path) if output else None,
    )


def _find_calibrations(project: Project, images: Sequence[Entry]) -> list[ResolvedCalibration]:
    stored = load_calibrations(project.catalogue)
    if not stored:
        return [ResolvedCalibration()] * len(images)
    source_files = load_source_files(project.catalogue, images)
    poses = load_poses(project, select_calibrated_groups(stored, images), source_files)
    resolved = resolve_calibrations(stored, images, poses, source_files)
    return [resolved[image.id] for image in images]


def _build_rows(images: Sequence[MeasuredImage]) -> list[TableRow]:
    """Return a row for each image and class. An optional column appears only if some image has a value for it."""
    optional = [name for name in Shape.model_fields if name.endswith(("_mm", "_mm2", "reach_px"))]
    unused = {name for name in optional if all(getattr(image, name) is None for image in images)}
    qualifiers = [name for name in _QUALIFIERS if any(getattr(image, name) for image in images)]
    if len({(image.width, image.height) for image in images}) > 1:
        qualifiers += ["width", "height"]
    return [
        append_attributes(
            {"source": image.source, "group": image.group, "split": image.split, "time": image.time}
            | {"class": class_name, "basis": image.basis, **shape.model_dump(exclude=unused)}
            | {_get_heading(name): getattr(image, name) for name in qualifiers},
            image.attributes,
        )
        for image in images
        for class_name, shape in image.classes.items()
    ]


def _get_heading(field_name: str) -> str:
    """Leave `width` and `height` to the sheet, where they usually describe the specimen."""
    return f"image_{field_name}_px" if field_name in ("width", "height") else field_name
