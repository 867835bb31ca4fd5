"""A segmenter against labels."""

from collections.abc import Sequence

from ctds.execution.parallel import imap
from ctds.inference.segmenter import Segmenter
from ctds.io.loading import load_image, load_label
from ctds.metrics.counts import Counts, count
from ctds.metrics.scores import Scores, score
from ctds.models.device import one_thread_each
from ctds.records import Example


def count_errors(
    segmenter: Segmenter,
    examples: Sequence[Example],
    *,
    skeletons: bool = True,
    classes: int = 0,
) -> list[Counts]:
    """The counts of each example.

    `classes` is the number of classes in the labels, where some were added after the segmenter was trained.
    """
    classes = max(classes, len(segmenter.spec.classes))

    def compare(example: Example) -> Counts:
        prediction = segmenter.predict(load_image(example.picture), enhanced=example.picture.enhanced)
        return count(prediction.mask(), load_label(example), classes, skeletons=skeletons)

    with one_thread_each():
        return list(imap(compare, examples, "Scoring"))


def score_segmenter(segmenter: Segmenter, examples: Sequence[Example]) -> Scores:
    """Its scores, pooled over the examples."""
    return score(count_errors(segmenter, examples), [example.group for example in examples], segmenter.spec.classes)
