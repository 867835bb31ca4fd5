"""The tunable numbers of view detection and growth curves."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class ViewConfig:
    comparison_pixel_count: int = 50_000
    """Larger images are reduced to this area before their textures are compared."""
    min_direct_agreement: float = 0.45
    """The texture agreement from which a resize and a shift explain two images, with no feature matching."""
    min_registered_agreement: float = 0.15
    """The texture agreement that confirms a feature match. Without it, a growing trace could pass for a zoom."""
    max_aspect_error: float = 0.005
    """The relative difference of aspect ratios up to which one image can be a resized copy of another."""
    max_area_error: float = 0.02
    """The relative difference of pixel areas up to which two images have one scale."""
    max_jitter_px: float = 4.0
    max_jitter_fraction: float = 0.01
    """Of the diagonal. A displacement within either jitter limit is no camera movement."""
    max_candidate_count: int = 3
    """How many of the most recent views an image is compared with."""
    min_aligned_fraction: float = 2 / 3
    """If a smaller fraction of a group's images aligns with any other, a failure to align is no evidence."""
    max_campaign_gap_seconds: float = 14 * 86400
    """How long before or after the calibrated images another image can belong to their campaign."""


@dataclass(frozen=True, slots=True)
class GrowthConfig:
    max_fitted_count: int = 200
    """Inception and rates use at most about this many images of a curve, at even steps."""
    max_speck_area_px: int = 20
    """A prediction up to this area counts as empty: models often mark a few pixels at the electrode's tip."""
    max_ignored_fraction: float = 0.05
    """A label is omitted from a curve if its ignored area exceeds this fraction of its trace's area."""
    max_outside_fraction: float = 0.04
    """An image is omitted from a curve if more than this fraction of the trace, seen in another, lies outside it."""
    max_restart_fraction: float = 0.5
    """A directory whose first trace is below this fraction of the previous directory's last shows another specimen."""


VIEW_CONFIG = ViewConfig()
GROWTH_CONFIG = GrowthConfig()
