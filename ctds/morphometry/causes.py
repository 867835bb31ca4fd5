"""Why a measurement is withheld."""

from typing import Literal

type CalibrationCause = Literal["unknown_size", "other_size", "other_view", "camera_moved", "other_campaign"]
"""Why a stored scale or electrode position does not apply to an image."""

type SeparationCause = Literal["own_clock", "other_size", "other_view", "other_campaign"]
"""Why a series is separate from another of its group."""

type OmissionCause = Literal["ignored_pixels", "assumed_empty", "cropped", "single_time", "unresolved"]
"""Why an image is missing from the curves of its group."""
