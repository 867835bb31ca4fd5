from dataclasses import replace

import numpy as np
import pytest

from ctds.io.images import decode_image
from likeness_pools import (
    TRANSFORMS,
    Photo,
    adjust_exposure,
    compress,
    declare_specimens,
    get_groups,
    make_sequences,
    run_grouping,
    warp,
)


@pytest.fixture(scope="module")
def photos():
    return make_sequences(np.random.default_rng(0), 6, 1)


@pytest.fixture(scope="module", params=["own", "same", "plain"])
def pool(request):
    return make_sequences(np.random.default_rng(1), 4, 8, background=request.param)


@pytest.fixture(scope="module")
def one_board():
    """Two films on the very same board. The first two frames of each are empty."""
    frames = make_sequences(np.random.default_rng(2), 2, 8, background="same")
    return frames[:8], frames[8:]


def make_copy(photo, name="copy", **fields):
    return replace(photo, name=name, image=compress(photo.image, 80), **fields)


def name_by_specimen(frames):
    return {photo.name: f"{photo.specimen}/0" for photo in frames}


@pytest.mark.parametrize("transform", TRANSFORMS)
def test_a_copy_joins_its_original_and_nothing_else(photos, transform):
    copy = replace(photos[2], name="copy", image=TRANSFORMS[transform](photos[2].image))
    assert get_groups([*photos, copy]) == name_by_specimen([*photos, copy])


@pytest.mark.parametrize(
    "transform", ["JPEG 50", "half size", "flip", "shift, gain and JPEG", "rotation 90°", "tile of a quarter"]
)
def test_a_copy_merges_declared_groups(photos, transform):
    copy = Photo("copy", TRANSFORMS[transform](photos[1].image), "s4", True)
    grouping = run_grouping(declare_specimens([*photos, copy]))
    assert [sorted(pair) for pair in grouping.copies] == [[1, 6]]
    assert [assignment.group for assignment in grouping.assignments[:6]] == ["s0", "s1", "s2", "s3", "s1", "s5"]


def test_a_copy_is_found_although_its_own_trace_was_overlooked(photos):
    frames = declare_specimens([*photos[:2], make_copy(photos[0], specimen="s1", has_trace=False)])
    assert run_grouping(frames).copies == [(0, 2)]


def test_a_make_copy_any_frame_with_a_trace_merges_two_make_sequences(pool):
    groups = get_groups(declare_specimens([*pool, make_copy(pool[4], specimen="s2")]))
    assert set(groups.values()) == {"s0", "s1", "s3"}


@pytest.mark.parametrize("estimate", ["right", "never"])
def test_each_sequence_is_one_group(pool, estimate):
    frames = pool if estimate == "right" else [replace(photo, has_trace=False) for photo in pool]
    assert get_groups(frames) == name_by_specimen(pool)


def test_a_rig_taken_for_a_trace_joins_nothing(one_board):
    frames = [replace(photo, has_trace=True) for sequence in one_board for photo in sequence]
    assert get_groups(frames) == name_by_specimen(frames)
    assert set(get_groups(declare_specimens(frames)).values()) == {"s0", "s1"}


def test_shuffled_frames_find_their_make_sequences():
    rng = np.random.default_rng(3)
    frames = make_sequences(rng, 4, 10)
    groups = get_groups([frames[index] for index in rng.permutation(40)])
    assert len(set(groups.values())) == len({(photo.specimen, groups[photo.name]) for photo in frames}) == 4


def test_different_traces_on_one_background_stay_apart():
    frames = make_sequences(np.random.default_rng(4), 12, 1, background="same")[::2]
    assert get_groups(frames) == name_by_specimen(frames)


def test_an_empty_frame_joins_no_declared_groups(photos, one_board):
    empty = replace(one_board[0][0], name="empty")
    frames = declare_specimens([photos[0], empty, photos[1], make_copy(empty, specimen="s1")])
    assert set(get_groups(frames).values()) == {"s0", "s1"}


def test_an_empty_frame_goes_with_the_next_like_trace(photos, one_board):
    first, second = one_board
    groups = get_groups([first[7], first[0], replace(photos[0], name="stranger"), second[7]])
    assert groups["s0/0"] == groups["s1/7"] != groups["s0/7"]


def test_like_frames_join_a_declared_group_but_do_not_merge_two():
    sequence = make_sequences(np.random.default_rng(5), 1, 5, empty_fraction=0)
    sequence[0], sequence[4] = replace(sequence[0], explicit_group="early"), replace(sequence[4], explicit_group="late")
    groups = get_groups(sequence)
    assert set(groups.values()) == {"early", "late"}


def test_a_merge_keeps_the_declared_name_else_the_older():
    sequence = make_sequences(np.random.default_rng(5), 1, 3, empty_fraction=0)
    old = [replace(sequence[0], group="b"), replace(sequence[2], group="a")]
    assert set(get_groups([*old, sequence[1]]).values()) == {"b"}
    assert set(get_groups([old[0], replace(old[1], explicit_group="a"), sequence[1]]).values()) == {"a"}


def test_corrections_stay(photos):
    old = [replace(photos[0], group="x"), make_copy(photos[0], group="y"), replace(photos[1], group="x")]
    assert get_groups([*old, photos[2]]) == {"s0/0": "x", "copy": "y", "s1/0": "x", "s2/0": "s2/0"}


def test_a_declared_name_leads_to_where_its_members_went(photos):
    frames = [replace(photos[0], explicit_group="folder", group="renamed"), replace(photos[1], explicit_group="folder")]
    assert set(get_groups(frames).values()) == {"renamed"}


def test_new_names_are_unique(photos):
    first, second = replace(photos[0], explicit_group="s1/0"), photos[1]
    assert list(get_groups([first, second], is_name_taken="s1/0-2".__eq__).values()) == ["s1/0", "s1/0-3"]


def test_ingesting_in_parts_gives_the_same_groups(pool):
    first = get_groups(pool[:12])
    assert get_groups([replace(photo, group=first.get(photo.name)) for photo in pool]) == name_by_specimen(pool)


def test_a_flickering_shaking_sequence_is_one_group(photos):
    rng = np.random.default_rng(6)
    frames = (adjust_exposure(warp(photos[0].image, rng.normal(0, 0.004)), rng.uniform(0.9, 1.1)) for _ in range(30))
    pool = [Photo(str(number), image, "s0", True) for number, image in enumerate(frames)]
    assert set(get_groups(pool).values()) == {"0"}


def test_no_images():
    assert get_groups([]) == {}


def test_retinas_stay_apart_despite_their_shared_disc(shared):
    paths = sorted((shared / "data/chase-db1/test/images").iterdir())
    frames = [Photo(x.name, decode_image(x.read_bytes(), x.name).image, x.name, True) for x in paths]
    assert len(set(get_groups(frames).values())) == 8
