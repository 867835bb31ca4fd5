"""The tunable numbers of grouping."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class RegistrationConfig:
    feature_pixel_count: int = 100_000
    """Larger images are reduced to this area before keypoints are detected."""
    keypoint_counts: tuple[int, ...] = (400, 150, 60)
    """At that size, half of it and a quarter. The strongest keypoints of one size are nearly all fine ones."""
    max_distance_ratio: float = 0.85
    """Lowe's ratio of the nearest descriptor's distance to the second nearest's."""
    min_inlier_count: int = 5
    max_reprojection_error_px: float = 2.5
    max_scale: float = 8
    max_anisotropy: float = 2.5
    min_overlap_pixel_count: int = 1000
    """In the coarser of two reduced images."""
    min_overlap_fraction: float = 0.05
    min_inexact_overlap_fraction: float = 0.5
    """Of the smaller view. A smaller overlap counts only with `min_exact_correlation`."""
    min_exact_correlation: float = 0.82
    min_view_correlation: float = 0.55
    """The texture correlation from which two registered images show the same view."""
    min_outline_correlation: float = 0.95
    """The edge correlation that stands in for it on a background without texture."""
    min_coarse_texture_correlation: float = 0.35
    min_coarse_edge_correlation: float = 0.8
    """A map that reaches neither at half resolution is not verified."""
    max_coarse_area_ratio: float = 4
    """Of the two views. Beyond it, aliasing makes the coarse test unreliable, so it is skipped."""


@dataclass(frozen=True, slots=True)
class GroupingConfig:
    registration: RegistrationConfig = RegistrationConfig()

    max_stored_image_count: int = 2500
    """An import is compared with a sample of a project that has more images than this, and than twice its own."""
    min_sample_size: int = 1000
    max_new_representative_count: int = 400
    max_stored_representative_count: int = 600
    min_sampled_representative_count: int = 16
    """Of a sampled project. An import of more images gets one for each, up to the maximum."""
    max_view_count: int = 8
    """The most representatives of one set."""
    max_view_cosine: float = 0.35
    """An image whose spectrum is nearer than this to a representative's needs none of its own."""
    min_alignment_correlation: float = 0.8
    """Similar thumbnails that correlate less than this are registered too."""
    candidate_count: int = 6
    min_candidate_score: float = 0.5
    """Summed margins of squared descriptor distance, from which a pair is registered."""

    min_detail_correlation: float = 0.8
    """Of an aligned copy at up to 256x256."""
    min_detail_dark_feature_correlation: float = 0.9
    min_relative_correlation: float = 0.65
    """Of two registered images, from which they join without labels to confirm it."""
    min_copy_correlation: float = 0.88
    """Of a registered copy."""
    min_copy_overlap_fraction: float = 0.5
    """On a shared background, where a smaller overlap may hold nothing but background."""
    max_attempt_count: int = 6
    """Pairs of runs examined between two sets in one pass."""
    lookahead_count: int = 4
    """Frames with a trace that are tried, in order, for an empty frame."""
    max_step_darkness: float = 3.0
    """A join across more growth than this is deferred until the smaller steps are made."""

    min_sibling_count: int = 3
    """Directories or name stems, from which they may be specimens."""
    max_dominant_fraction: float = 0.6
    """A hint holds if one cluster has more of its images than this."""
    max_scene_count: int = 12
    """A hint with no other support does not hold across more clusters than this."""
    min_neighbour_fraction: float = 1 / 3
    """Where clusters mean nothing: of the images whose nearest neighbour has their hint, from which hints hold."""

    min_ambiguous_run_count: int = 10
    min_rig_cosine: float = 0.45
    """Of spectra, from which two clusters show one rig."""
    sampled_pair_count: int = 24
    min_identity_correlation: float = 0.93
    """Of thumbnails, from which nothing but noise distinguishes two scenes."""

    min_shared_background_fraction: float = 0.2
    """Of the pairs that show one scene: if this many have different traces, specimens share that background."""
    max_searched_view_count: int = 200
    """The most images of one group whose features the leak search uses."""
    min_label_containment: float = 0.6
    """Of the smaller label within the larger, from which two images of one scene show one trace."""
    min_mask_iou: float = 0.7
    """Of the labels of two relatives on a shared background."""


DEFAULT_CONFIG = GroupingConfig()
