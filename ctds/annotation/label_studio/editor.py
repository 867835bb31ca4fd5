"""What the annotator sees: Label Studio's labelling configuration for a list of classes.

Label Studio writes a class's name into every region, and will not let go of a name that is in use. So each class keeps
the name that it first had there, its *stored name*, and a later name is only shown.
"""

from collections.abc import Mapping, Sequence
from importlib.resources import files
from typing import Any
from xml.etree.ElementTree import SubElement, tostring

from defusedxml.ElementTree import fromstring

IMAGE, BRUSH = "image", "mask"
PRELABEL_REGION_PREFIX = "class"
"""A pre-label's region ids are this and the class index."""

# The masks' own palette starts with an orange that is hard to see on a burn in brown paper.
_COLOURS = ("#00b8f0", "#ff2bd6", "#2fc400", "#f0c800", "#7a5cff", "#ff3b30")

INSTRUCTIONS = """<ul>
<li><b>Paint:</b> choose a class (keys 1, 2, ...) and drag. <b>[</b> and <b>]</b> change the brush's size.</li>
<li><b>Erase:</b> select a region in the Regions list, press <b>E</b>, and drag. <b>B</b> returns to the brush.</li>
<li><b>Nothing there:</b> delete every region (Ctrl+Backspace) and tick "no trace" (<b>N</b>).</li>
<li><b>Cannot be judged:</b> tick "unusable" (<b>X</b>). The image is then left out.</li>
<li>Some images come with no pre-label. The model is scored on those, so paint them with care.</li>
<li><b>Submit</b> (Ctrl+Enter) makes a label. A skip or a draft never does.</li>
</ul>"""


def label_config(classes: Sequence[str], stored: Sequence[str]) -> str:
    view = fromstring(files("ctds.annotation.label_studio").joinpath("editor.xml").read_bytes())
    brush = next(view.iter("BrushLabels"))
    for index, (name, alias) in enumerate(zip(classes, stored, strict=True), 1):
        colour = _COLOURS[(index - 1) % len(_COLOURS)]
        label = SubElement(brush, "Label", value=_shown(name), background=colour, index=str(index))
        if alias != _shown(name):
            label.set("alias", alias)
    return tostring(view, encoding="unicode")


def stored_names(classes: Sequence[str], labels: Mapping[str, Mapping[str, Any]]) -> list[str]:
    """Each class's stored name. `labels` maps the names that the server has to their tags' attributes."""
    known = {str(attributes.get("index")): name for name, attributes in labels.items()}
    taken = {name.casefold() for index, name in known.items() if index.isdecimal()}
    names = []
    for index, name in enumerate(map(_shown, classes), 1):
        while str(index) not in known and name.casefold() in taken:
            name += "+"
        names.append(known.get(str(index), name))
        taken.add(names[-1].casefold())
    return names


def shows(classes: Sequence[str], labels: Mapping[str, Mapping[str, Any]]) -> bool:
    """Whether the server's labels are those of `classes`. The rest of the layout is the user's to change."""
    shown = {attributes.get("index"): attributes.get("value") for attributes in labels.values()}
    return all(shown.get(str(index)) == _shown(name) for index, name in enumerate(classes, 1))


def _shown(name: str) -> str:
    """Label Studio takes "$" for the start of a variable."""
    return name.replace("$", "\N{FULLWIDTH DOLLAR SIGN}")
