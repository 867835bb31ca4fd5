"""Samples to arrays, with a channel for each source."""

import logging
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np

from ctds.arrays import Image
from ctds.errors import InputError
from ctds.execution.parallel import imap
from ctds.prpd.grabcut import Preparation, make_grey, make_pattern
from ctds.prpd.recordings import read_recording
from ctds.prpd.samples import UNNAMED, Sample, sources_of
from ctds.records import Refusal

log = logging.getLogger(__name__)


def files_for(sample: Sample, sources: Sequence[str]) -> Sample:
    """The sample with only its files that fill the given channels. A lone file fills a lone channel with no name."""
    if len(sources) == len(sample.files) == 1 and UNNAMED in (*sources, *sample.files):
        return replace(sample, files={sources[0]: next(iter(sample.files.values()))})
    if files := {source: file for source, file in sample.files.items() if source in sources}:
        return replace(sample, files=files)
    if UNNAMED in sample.files:
        raise InputError(
            f"{sample.source} names no sensor, and the model takes {', '.join(sources)}. "
            f"Put the sensor in the name, as in {sample.name.name}_{sources[0]}."
        )
    takes = "one file for each sample" if UNNAMED in sources else ", ".join(sources)
    raise InputError(
        f"{sample.source} is a sample of {', '.join(sources_of([sample]))}, but the model takes {takes}. "
        "Give it the sources that it was trained on, or train another."
    )


def load_patterns(
    samples: Sequence[Sample], sources: Sequence[str], how: Preparation, encoding: str | None, refused: list[Refusal]
) -> Iterator[tuple[Sample, Image]]:
    """Each sample that can be read, with its (sources, height, width) patterns. The others are added to `refused`.

    The channel of a missing source is blank.
    """

    def load(whole: Sample) -> tuple[Sample, Image] | Refusal:
        patterns = np.zeros((len(sources), how.height, how.width), np.uint8)
        try:
            sample = files_for(whole, sources)
            for source, file in sample.files.items():
                grey = make_grey(read_recording(file.path, encoding), how, file.source)
                patterns[sources.index(source)] = make_pattern(grey, how)
        except InputError as error:
            return Refusal(source=whole.source, reason=str(error))
        return sample, patterns

    missing: Counter[str] = Counter()
    examples: dict[str, str] = {}
    unused = 0
    for whole, result in zip(samples, imap(load, list(samples), "Reading patterns"), strict=True):
        if isinstance(result, Refusal):
            refused.append(result)
            continue
        unused += len(whole.files) - len(result[0].files)
        for source in sources:
            if source not in result[0].files:
                missing[source] += 1
                examples.setdefault(source, whole.source)
        yield result
    for source, count in missing.items():
        log.warning("The %s source is missing from %d of the samples, such as %s.", source, count, examples[source])
    if unused:
        log.warning("The model takes only %s, so %d of the files are not used.", ", ".join(sources), unused)
