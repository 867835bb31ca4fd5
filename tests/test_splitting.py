import random
from collections import Counter

import pytest

from ctds.splitting.stratification import SHARES_BESIDE_PINNED_TEST, Unit, assign_roles


def counts(units, roles, where=lambda unit: True):
    found = Counter(roles[unit.group] for unit in units if where(unit))
    return found["train"], found["val"], found["test"]


@pytest.mark.parametrize("seed", range(3))
def test_every_stratum_of_single_images_is_split_8_1_1(seed):
    units = [Unit(str(n), n % 3, n if n % 3 else 0) for n in range(180)]
    roles = assign_roles(units, {}, random.Random(seed))
    assert counts(units, roles) == (144, 18, 18)
    for kind in range(3):
        assert counts(units, roles, lambda unit, kind=kind: unit.kind == kind) == (48, 6, 6)
    assert counts(units, roles, lambda unit: unit.size >= 120) == pytest.approx((32, 4, 4), abs=1)


def test_the_ratio_counts_images_and_not_groups():
    units = [Unit(str(group), 1, 0.1) for group, size in enumerate([40, 30, 10, 5, 5, 4, 3, 3]) for _ in range(size)]
    assert counts(units, assign_roles(units, {}, random.Random(0))) == (80, 10, 10)


def test_a_condition_is_balanced():
    units = [Unit(str(n), 1, 0.1, ("wet" if n < 20 else "dry",)) for n in range(100)]
    assert counts(units, assign_roles(units, {}, random.Random(0)), lambda u: u.conditions == ("wet",)) == (16, 2, 2)


def test_three_groups_fill_three_splits():
    units = [Unit(group, 1, 0.1) for group in "aaaaaabc"]
    assert counts(units, assign_roles(units, {}, random.Random(0))) == (6, 1, 1)


def test_a_rare_class_is_trained_on_and_held_out():
    units = [Unit(str(n), 1, 0.1) for n in range(30)] + [Unit("x", 2, 0.1), Unit("y", 2, 0.1), Unit("z", 3, 0.1)]
    roles = assign_roles(units, {}, random.Random(0))
    assert sorted(roles[group] == "train" for group in "xy") == [False, True]
    assert roles["z"] == "train"


def test_new_groups_make_up_for_fixed_ones():
    units = [Unit(str(n), 1, 0.1) for n in range(20)]
    fixed = {str(n): "train" for n in range(16)}
    roles = assign_roles(units, fixed, random.Random(0))
    assert roles.keys().isdisjoint(fixed)
    assert counts(units, roles | fixed) == (16, 2, 2)


def test_nothing_joins_a_pinned_test_set():
    units = [Unit(str(n), 1, 0.1) for n in range(19)]
    roles = assign_roles(units, {"0": "test"}, random.Random(0), SHARES_BESIDE_PINNED_TEST)
    assert Counter(roles.values()) == {"train": 16, "val": 2}
