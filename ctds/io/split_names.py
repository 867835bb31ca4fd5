"""The words with which directories and metadata tables name a split."""

import re
import unicodedata

from ctds.io.naming import fold
from ctds.records import Split

_SUFFIX = r"(?:[-_ ]?(?:set|data|dataset|split|images?|imgs?|(?:19|20)\d\d)|集|数据)?"
_PATTERNS: dict[Split, re.Pattern[str]] = {
    "train": re.compile(rf"(?:train|training|trainval|train[-_ ]val|训练|訓練){_SUFFIX}"),
    "val": re.compile(rf"(?:val|valid|validation|validate|dev|验证|驗證){_SUFFIX}"),
    "test": re.compile(rf"(?:test|testing|hold[-_ ]?out|测试|測試){_SUFFIX}"),
}


def parse_split_name(name: str) -> Split | None:
    """Return the split that all of `name` spells, as in `Training set` or `val2017`. `test 3` is not one."""
    folded_name = fold(unicodedata.normalize("NFKC", name))
    return next((split for split, pattern in _PATTERNS.items() if pattern.fullmatch(folded_name)), None)
