"""Detecting images whose specimens cannot be told apart, because one rig dominates them all."""

import numpy as np
from scipy.cluster.hierarchy import DisjointSet

from ctds.arrays import Binary
from ctds.grouping.config import GroupingConfig
from ctds.grouping.neighbour_index import NeighbourIndex
from ctds.grouping.partition import Basis, Partition
from ctds.grouping.runs import Runs


def find_ambiguous_runs(runs: Runs, partition: Partition, config: GroupingConfig) -> Binary:
    """Return which runs show a scene on which similarity neither identifies nor separates specimens.

    Frames of one specimen have the same background, and specimens on one board have divergent traces. Where most
    pairs have neither, yet the scene falls into several sets or holds most of the images, its sets are arbitrary.
    """
    is_ambiguous = np.zeros(len(runs), bool)
    candidates = np.array([run for run in range(len(runs)) if partition.get_set(run).basis == Basis.SIMILARITY], int)
    if not len(candidates):
        return is_ambiguous
    roots = partition.get_roots()[candidates]
    scenes = DisjointSet(roots.tolist())
    index = NeighbourIndex(runs.spectra[candidates])
    for a, b in index.find_pairs(np.ones(len(roots), bool), roots, 2, config.min_rig_cosine):
        scenes.merge(int(roots[a]), int(roots[b]))
    scene_ids = np.array([scenes[root] for root in roots.tolist()])
    for scene_id in np.unique(scene_ids[np.bincount(scene_ids)[scene_ids] > 1]):
        scene = candidates[scene_ids == scene_id]
        keys = [runs.keys[run] for run in scene]
        if all(key.group is not None for key in keys):
            continue
        is_divided_or_dominant = scenes.subset_size(scene_id) > 1 or 2 * len(scene) > len(runs)
        is_ambiguous[scene] = any(key.evidence == "unresolved" for key in keys) or (
            len(scene) >= config.min_ambiguous_run_count
            and is_divided_or_dominant
            and _is_mostly_inconclusive(runs, scene.tolist(), config)
        )
    return is_ambiguous


def _is_mostly_inconclusive(runs: Runs, scene: list[int], config: GroupingConfig) -> bool:
    rng = np.random.default_rng(0)
    inconclusive_count = 0
    for _ in range(config.sampled_pair_count):
        a, b = rng.choice(scene, 2, replace=False).tolist()
        if not runs.have_same_background(a, b):
            comparison = runs.compare(a, b)
            # A moved or flipped copy has another background until it is aligned.
            is_copy = comparison.texture_correlation >= config.min_identity_correlation
            inconclusive_count += comparison.is_similar and not comparison.is_divergent and not is_copy
    return 2 * inconclusive_count >= config.sampled_pair_count
