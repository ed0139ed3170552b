"""Finding the axes to draw on, and the style that draws the user's text literally."""

from typing import Any

from fasttree._display.colours import FAINT
from fasttree._optional import optional

# Matplotlib's own font has no Chinese, Japanese or Korean. These are common fonts that do.
_CJK_FONTS = ("Noto Sans CJK JP", "Microsoft YaHei", "Malgun Gothic", "Arial Unicode MS")


def pyplot() -> Any:
    return optional("matplotlib.pyplot", "matplotlib")


def given_axes(ax: Any) -> Any:
    """Return `ax` if it was passed, or else the current axes if they are empty, or else None."""
    if ax is not None or not pyplot().get_fignums():
        return ax
    current = pyplot().gca()
    return None if current.has_data() or current.texts else current


def axes_or_new(ax: Any, width: float, height: float) -> Any:
    ax = given_axes(ax) or pyplot().subplots(figsize=(width, height), layout="constrained")[1]
    if len(ax.figure.axes) == 1 and ax.figure.figure.get_layout_engine() is None:
        ax.figure.figure.set_layout_engine("constrained")  # or long labels would be cut off
    ax.spines[["top", "right"]].set_visible(False)
    ax.spines[:].set_color(FAINT)
    return ax


def plain_text_style() -> dict[str, Any]:
    """Return the text properties that stop Matplotlib from reading text as mathematics or TeX."""
    from matplotlib import font_manager, rcParams

    installed = font_manager.get_font_names()
    families = [*rcParams["font.family"], *(name for name in _CJK_FONTS if name in installed)]
    return {"parse_math": False, "usetex": False, "fontfamily": families}
