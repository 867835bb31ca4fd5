"""Writing a directory of synthetic partial-discharge recordings."""

from pathlib import Path

import numpy as np

from ctds.errors import InputError
from ctds.execution.progress import track
from ctds.io.outputs import OutputWriter
from ctds.io.walk import is_litter
from ctds.prpd.simulator import DEFECTS, simulate_sample
from ctds.records import Record
from ctds.storage.project import PathLike


class SimulatedPatterns(Record):
    folder: str
    samples: int
    classes: list[str]


def prpd_simulate(
    folder: PathLike, samples: int = 400, *, noise: float = 1.0, seed: int = 0, overwrite: bool = False
) -> SimulatedPatterns:
    """Write synthetic pulse lists, `folder/<defect>/<number>_<sensor>.csv`, in place of an earlier simulation there.

    `noise` scales noise and interference. A directory that holds other files is rejected, unless `overwrite` is set.
    """
    directory, classes = Path(folder), list(DEFECTS)
    with OutputWriter("prpd simulate", None, overwrite=overwrite, directory=directory, content="source") as writer:
        obsolete_paths = set()
        for path in directory.rglob("*"):
            if path.is_file() and not is_litter(path.name):
                if writer.is_recorded(path):
                    writer.check(path)
                    obsolete_paths.add(path)
                elif not overwrite:
                    raise InputError(
                        f"{directory} holds other files, such as {path}. Name a new directory, so that nothing "
                        "synthetic joins real recordings, or pass --overwrite."
                    )
        for number in track(range(samples), "Simulating", samples):
            defect = classes[number % len(classes)]
            for sensor, pulses in simulate_sample(defect, noise, np.random.default_rng([seed, number])).items():
                rows = map("{:.2f},{:.4f}\n".format, pulses.phase.tolist(), pulses.amplitude.tolist(), strict=True)
                path = directory / defect / f"{number:04d}_{sensor}.csv"
                writer.write_bytes(path, ("phase (deg),amplitude (V)\n" + "".join(rows)).encode())
                obsolete_paths.discard(path)
        for path in obsolete_paths:
            writer.remove_file(path)
    return SimulatedPatterns(folder=directory.as_posix(), samples=samples, classes=classes[:samples])
