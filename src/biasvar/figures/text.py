"""Numbers and settings as people read them."""

import html
import json
import math
import re
from collections.abc import Mapping

from markupsafe import Markup, escape
from pydantic import JsonValue

_LONGEST_LABEL = 48


def number(figure: float | None, digits: int = 4) -> str:
    """`figure` to `digits` significant digits, with an exponent only where that is shorter."""
    if figure is None:
        return "—"
    if 10**digits - 0.5 <= abs(figure) < 1e7:
        return f"{figure:,.0f}" if abs(figure) >= 9999.5 else f"{figure:.0f}"
    mantissa, _, exponent = f"{figure + 0.0:.{digits}g}".partition("e")
    return f"{mantissa}e{int(exponent)}" if exponent else mantissa


def measured(figure: float | None, se: float | None) -> str:
    """`figure ± se`, or the figure alone where it is exact."""
    return f"{number(figure)} ± {number(se, 2)}" if se and figure is not None else number(figure)


def value(parameter: JsonValue) -> str:
    """A parameter's value as a spec spells it, with long fractions rounded."""
    # 1.0 keeps its point: as `max_features` it means all of them, and 1 means one.
    if isinstance(parameter, float) and parameter != 1:
        return number(parameter)
    return parameter if isinstance(parameter, str) else json.dumps(parameter, ensure_ascii=False)


def setting(params: Mapping[str, JsonValue]) -> str:
    """A grid point, such as `alpha = 0.1, degree = 2`."""
    return ", ".join(f"{name} = {value(v)}" for name, v in params.items()) or "the one setting"


def duration(seconds: float) -> str:
    if seconds < 1:
        return "under a second"
    size, unit = (1, "s") if seconds < 90 else (60, "min") if seconds < 5400 else (3600, "h")
    return f"about {math.floor(seconds / size + 0.5)} {unit}"


def prose(sentence: str) -> Markup:
    """A sentence as HTML, with what stands in `backticks` as code."""
    return Markup(re.sub(r"`([^`]+)`", r"<code>\1</code>", str(escape(sentence))))


def literal(text: str, longest: int = _LONGEST_LABEL) -> str:
    """Users' text for a chart, where Plotly would read tags, `%{templates}` and `$TeX$` in it."""
    shown = text if len(text) <= longest else text[: longest - 1] + "…"
    return html.escape(shown, quote=False).replace("%", "&#37;").replace("$", "&#36;")
