"""Label files as bytes, JSON, XML or YAML, within limits. Messages leave the file's name to the caller."""

from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, TreeBuilder

import pydantic_core
from defusedxml import DefusedXmlException
from defusedxml.ElementTree import XMLParser
from pydantic import BaseModel, ConfigDict, ValidationError

from ctds.errors import InputError

MAX_BYTES = 512 * 2**20
MAX_LIST_BYTES = 2**20
"""For a list of class names."""
MAX_DEPTH = 200
"""Of XML. The JSON parser has the same limit built in."""


class Foreign(BaseModel):
    """Part of another tool's file. Fields that ctds does not need are passed over."""

    model_config = ConfigDict(defer_build=True, allow_inf_nan=False, coerce_numbers_to_str=True)


def validate[F: Foreign](model: type[F], value: Any) -> F:
    try:
        return model.model_validate(value)
    except ValidationError as error:
        first = error.errors(include_input=False)[0]
        place = ".".join(map(str, first["loc"])) or "an entry"
        raise InputError(f"{place} is not as the format has it ({first['msg']})") from None


def read_bytes(path: Path, limit: int = MAX_BYTES) -> bytes:
    try:
        if path.stat().st_size > limit:
            raise InputError(f"it is larger than the limit of {limit // 2**20} MB; divide it into several files")
        return path.read_bytes()
    except OSError as error:
        raise InputError(f"it cannot be read ({error.strerror})") from None


def read_text(path: Path, limit: int = MAX_BYTES) -> str:
    try:
        return read_bytes(path, limit).decode("utf-8-sig")
    except UnicodeDecodeError:
        raise InputError("it is not UTF-8 text; save it again as UTF-8") from None


def parse_json(text: str) -> Any:
    try:
        return pydantic_core.from_json(text)
    except ValueError as error:
        raise InputError(f"it is not valid JSON, or is nested over {MAX_DEPTH} deep ({error})") from None


class _ShallowBuilder(TreeBuilder):
    depth = 0

    def start(self, tag: Any, attrs: Any, /) -> Element:
        self.depth += 1
        if self.depth > MAX_DEPTH:
            raise InputError(f"it is nested over {MAX_DEPTH} deep")
        return super().start(tag, attrs)

    def end(self, tag: str, /) -> Element:
        self.depth -= 1
        return super().end(tag)


def parse_xml(data: bytes) -> Element:
    parser = XMLParser(target=_ShallowBuilder())
    try:
        parser.feed(data)
        root: Element = parser.close()
    except DefusedXmlException:
        raise InputError("it declares XML entities, which ctds does not expand") from None
    except (ParseError, LookupError, ValueError) as error:
        raise InputError(f"it is not valid XML ({error})") from None
    return root


def parse_yaml(text: str) -> Any:
    """Every scalar stays text, so that a class may be called `no` or `007`."""
    import yaml

    try:
        return yaml.load(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = f" at line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"it is not valid YAML ({error.problem}{line})") from None
    except yaml.YAMLError, RecursionError, ValueError, OverflowError:
        raise InputError("it is not valid YAML") from None
