"""Synthetic pulses of four defects in gas-insulated switchgear, as three sensors record them.

The phase behaviour is the textbook's, and the numbers are made up: nothing here was fitted to measurements.
"""

from collections.abc import Callable

import numpy as np
from numpy.random import Generator

from ctds.prpd.cell_numbers import Numbers
from ctds.prpd.recordings import Pulses
from ctds.prpd.samples import SENSORS

type _Train = tuple[Numbers, Numbers]
"""Phases in degrees, and amplitudes of about 1."""


def _joined(*trains: _Train) -> _Train:
    return np.concatenate([train[0] for train in trains]), np.concatenate([train[1] for train in trains])


def _free_particle(rng: Generator, count: int) -> _Train:
    """It strikes the enclosure at any phase, with an amplitude that loosely follows the voltage."""
    phase, following = rng.uniform(0, 360, count), rng.uniform(0.2, 0.9)
    envelope = 1 - following + following * np.abs(np.sin(np.radians(phase)))
    return phase, envelope * rng.gamma(4, 0.3, count)


def _floating_electrode(rng: Generator, count: int) -> _Train:
    """A gap of fixed size breaks down as the voltage rises: strong, even pulses, alike in both half-cycles."""
    phase = rng.normal(rng.uniform(30, 70), rng.uniform(12, 28), count) + 180 * rng.integers(2, size=count)
    return phase, rng.uniform(1, 1.8) * rng.lognormal(0, rng.uniform(0.04, 0.25), count)


def _surface(rng: Generator, count: int) -> _Train:
    """Widely spread amplitudes in the first and third quadrants, unequal between them."""
    negative = rng.random(count) < rng.uniform(0.3, 0.8)
    spread = rng.uniform(14, 28)
    offset = rng.normal(0, spread, count)
    size = np.where(negative, 1, rng.uniform(0.5, 1.8)) * np.exp(-((offset / spread) ** 2) / 6)
    return rng.uniform(40, 80) + offset + 180 * negative, size * rng.gamma(2.5, 0.45, count)


def _metal_tip(rng: Generator, count: int) -> _Train:
    """Corona: many small pulses at the negative peak and, at a higher voltage, a few large ones at the positive."""
    streamers = int(count * max(0, rng.uniform(-0.2, 0.3)))
    glow = rng.normal(rng.uniform(255, 280), rng.uniform(10, 25), count), 0.7 * rng.lognormal(0, 0.25, count)
    return _joined(glow, (rng.normal(85, 12, streamers), rng.gamma(6, 0.22, streamers)))


DEFECTS: dict[str, Callable[[Generator, int], _Train]] = {
    "floating-electrode": _floating_electrode,
    "free-particle": _free_particle,
    "metal-tip": _metal_tip,
    "surface": _surface,
}
# The share of each defect's pulses, in the order above, that a well-placed sensor picks up.
_PICKED_UP = {"uhf": (1, 0.6, 0.6, 0.8), "optical": (0.7, 0.3, 0.9, 0.8), "ultrasonic": (0.7, 1, 0.6, 0.3)}


def simulate_sample(defect: str, noise: float, rng: Generator) -> dict[str, Pulses]:
    """One defect's discharges as each sensor records them. `noise` scales the background and the interference."""
    phase, amplitude = DEFECTS[defect](rng, int(np.exp(rng.uniform(np.log(40), np.log(600)))))
    phase = phase + rng.normal(0, 6)
    recorded = {}
    for sensor in SENSORS:
        # A sensor may be far from the defect, or have no sight of it.
        seen = rng.random(len(phase)) < _PICKED_UP[sensor][list(DEFECTS).index(defect)] * rng.beta(1.2, 1)
        own = phase[seen], amplitude[seen] * rng.uniform(0.5, 1.3) * rng.lognormal(0, 0.08, seen.sum())
        if sensor == "ultrasonic":  # sound takes time to arrive, and rings on
            own = own[0] + rng.uniform(5, 35) + rng.normal(0, 8, seen.sum()), own[1]
        angles, sizes = _joined(own, _background(rng, noise), *_interference(sensor, rng, noise))
        order = rng.permutation(len(angles))
        recorded[sensor] = Pulses(angles[order] % 360, sizes[order])
    return recorded


def _background(rng: Generator, noise: float) -> _Train:
    count = rng.poisson(noise * rng.uniform(60, 240))
    return rng.uniform(0, 360, count), rng.rayleigh(rng.uniform(0.08, 0.25) * noise**0.5, count)


def _interference(sensor: str, rng: Generator, noise: float) -> list[_Train]:
    """Each kind is present in some recordings, and resembles one of the defects."""
    count = rng.poisson(noise * rng.uniform(15, 90))
    anywhere, level = rng.uniform(0, 360, count), rng.uniform(0.4, 1.5)
    strays = anywhere, level * rng.exponential(0.6, count)
    if sensor == "uhf":
        radio = anywhere, level * rng.lognormal(0, 0.05, count)
        converter = rng.uniform(0, 60) + 60 * rng.integers(6, size=count) + rng.normal(0, 2, count), radio[1]
        kinds = [radio, converter, _metal_tip(rng, count)]  # the last is corona in the air outside
    elif sensor == "ultrasonic":
        hum = rng.normal(rng.uniform(0, 180), 25, count) + 180 * rng.integers(2, size=count)
        kinds = [strays, (hum, level * rng.gamma(4, 0.15, count))]  # knocks, and vibration at twice the mains frequency
    else:
        kinds = [strays]  # dark counts
    return [kind for kind in kinds if rng.random() < 0.3 * noise]
