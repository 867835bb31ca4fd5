"""The English and Chinese headings of a metadata table, and the column type that each suggests."""

import re
import unicodedata
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal, get_args

type ColumnType = Literal["file", "folder", "group", "class", "date", "time", "split", "attribute"]

type KeyHeadingType = Literal["file", "path", "source", "folder", "specimen", "sample", "group"]
"""Such a column says what a row is about."""

type HeadingType = KeyHeadingType | Literal["class", "split", "time", "qualified_time", "date", "other_date"]
"""Finer than `ColumnType`, since the cells decide between some of these."""

_MAX_HEADING_LENGTH = 50
_SUFFIX = re.compile(r"\s*(?:[(\[【]([^)\]】]*)[)\]】]?|(?:/|[\s_]in[\s_])\s*(\w+))\s*[:*]?$")
_TO_SIMPLIFIED = str.maketrans("樣試編號稱檔圖時間類別組夾徑攝測驗錄視頻", "样试编号称档图时间类别组夹径摄测验录视频")

SECONDS_PER_UNIT = {
    unit: seconds
    for seconds, units in {
        1e-3: "ms msec milliseconds 毫秒",
        1.0: "s sec secs second seconds 秒",
        60.0: "min mins minute minutes 分 分钟",
        3600.0: "h hr hrs hour hours 时 小时",
        86400.0: "d day days 天",
    }.items()
    for unit in units.split()
}

_IDENTIFIER = "(?:id|no|nr|num|number|idno|idnumber|name|code|label|ref|identifier|编号|序号|代号|编码|号码|号|名称|名)"
_MEDIA = "(?:image|img|photo|photograph|picture|frame|video|movie|图像|图片|照片|相片|影像|视频|录像)"
_SPECIMEN = "(?:specimen|coupon|testpiece|testobject|试样|试品|试件|试片|试块|样件|样片)"
_FILE = "(?:file|文件|档案)"
_CAPTURE = (
    "(?:test|capture|captured|photo|image|frame|shot|taken|recording|record|recorded|acquisition|measurement|"
    "experiment|inspection|observation|sampling|拍摄|拍照|试验|测试|实验|采集|采样|记录|测量|观察|观测)"
)
_ELAPSED = "(?:elapsed|relative|stress|discharge|running|run|加压|放电|耐压|累计|经过|相对|运行)"
_TIME_UNIT = f"(?P<unit>{'|'.join(SECONDS_PER_UNIT)})?"
# Matched against the letters and digits of a heading. Of two columns of one type, the earlier pattern is preferred.
_PATTERNS: list[tuple[HeadingType, str]] = [
    ("file", f"{_FILE}{_IDENTIFIER}?|fname"),
    ("path", f"(?:{_FILE}|{_MEDIA}|relative|rel|full)?(?:path|路径)"),
    ("file", f"(?!video|movie|视频|录像){_MEDIA}(?:{_FILE}(?:name|名称|名)?|name|名称|名)"),
    ("source", "source(?:file)?"),
    ("file", f"(?!frame|video|movie|视频|录像){_MEDIA}"),
    ("file", f"(?!frame){_MEDIA}{_FILE}?{_IDENTIFIER}?"),
    ("folder", f"{_MEDIA}?(?:sub)?(?:folder|directory|dir|文件夹|目录)(?:name|path|名称|名|路径)?"),
    (
        "specimen",
        f"(?:test)?{_SPECIMEN}s?{_IDENTIFIER}?",
    ),
    ("specimen", f"(?:spec|subject|纸板){_IDENTIFIER}"),
    ("sample", f"(?:test|试验|测试|实验)?(?:sample|样品|样本){_IDENTIFIER}?"),
    ("group", f"(?:group|分组){_IDENTIFIER}?|组号"),
    ("class", "class(?:name|label)?|类别(?:名称)?"),
    ("split", "(?:data|dataset)?(?:split|partition)|traintest|trainvaltest|(?:数据集)?划分"),
    ("time", f"(?:time|timestamp|datetime|dateandtime|时间|时刻|时间戳|日期时间){_TIME_UNIT}(?:utc)?"),
    (
        "qualified_time",
        f"{_CAPTURE}(?:time|timestamp|datetime|时间|时刻){_TIME_UNIT}|time(?:of)?(?:{_CAPTURE}|day|point)",
    ),
    ("qualified_time", f"(?:{_ELAPSED}(?:time|时间|时长)|(?:time)?elapsed){_TIME_UNIT}"),
    ("date", f"{_CAPTURE}?(?:date|日期)|date(?:of)?{_CAPTURE}"),
    ("other_date", r"\w+(?:date|日期)|date\w+"),
]
_COMPILED_PATTERNS = [(heading_type, re.compile(pattern)) for heading_type, pattern in _PATTERNS]


@dataclass(frozen=True, slots=True)
class Heading:
    heading_type: HeadingType
    rank: int
    """Lower is preferred."""
    unit: str
    """What follows the name in brackets or after a slash, in lower case: a unit, or a format such as `mm:ss`."""

    @property
    def is_key(self) -> bool:
        return self.heading_type in get_args(KeyHeadingType.__value__)


@lru_cache(4096)
def parse_heading(cell: str) -> Heading | None:
    """Return the meaning of a heading, or None. Case, spaces, punctuation and character width are ignored."""
    text = unicodedata.normalize("NFKC", cell).casefold().translate(_TO_SIMPLIFIED)
    text = re.sub(r",\s*(\w+)$", lambda match: f"({match[1]})" if match[1] in SECONDS_PER_UNIT else match[0], text)
    if len(text) > _MAX_HEADING_LENGTH or re.search(r"[,;\t|]", text):
        return None
    readings = [(text, "")]
    if suffix := _SUFFIX.search(text):
        readings.append((text[: suffix.start()], (suffix[1] or suffix[2] or "").strip()))
    unit = readings[-1][1]
    # A bilingual heading, such as "试样编号 Specimen ID", is read in each of its languages.
    readings += [(re.sub(script, "", name), unit) for name, _ in readings[-1:] for script in ("[a-z]", r"[^\x00-\x7f]")]
    matches = [
        Heading(heading_type, rank, match.groupdict().get("unit") or reading_unit)
        for name, reading_unit in readings
        if (letters := re.sub(r"[\W_]", "", "time" if name.strip() == "t" and unit in SECONDS_PER_UNIT else name))
        for rank, (heading_type, pattern) in enumerate(_COMPILED_PATTERNS)
        if (match := pattern.fullmatch(letters))
    ]
    return min(matches, key=lambda heading: heading.heading_type == "other_date", default=None)
