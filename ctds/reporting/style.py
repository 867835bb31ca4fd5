"""The look that every chart shares."""

from typing import Any

# Okabe and Ito's colours, which stay distinct under colour blindness, each with its own marker.
STYLES = (("#0072b2", "o"), ("#555555", "s"), ("#e69f00", "^"), ("#009e73", "D"), ("#cc79a7", "v"), ("#d55e00", "P"))

SETTINGS: dict[Any, object] = {
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.edgecolor": "#777777",
    "axes.axisbelow": True,
    "axes.grid": True,
    "axes.grid.axis": "y",
    "grid.color": "#e6e6e6",
    "figure.constrained_layout.use": True,
    "font.sans-serif": ["Arial", "Liberation Sans", "DejaVu Sans"],
    "legend.frameon": False,
    "svg.fonttype": "none",  # text stays text: editable, and drawn in the reader's fonts whatever its script
    "svg.hashsalt": "ctds",
    "text.parse_math": False,
}
"""For `matplotlib.rc_context`."""
