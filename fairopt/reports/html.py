"""Self-contained pages. Templates escape every value, so a user's text stays text."""

import base64
import math
from functools import cache
from typing import TYPE_CHECKING, Any

import jinja2
from markupsafe import Markup
from plotly.offline import get_plotlyjs

if TYPE_CHECKING:
    from matplotlib.figure import Figure


def render(template: str, **values: Any) -> str:
    return _environment().get_template(template).render(**values)


def _number(value: float | None, digits: int = 3, sign: str = "") -> str:
    return "–" if value is None or not math.isfinite(value) else f"{value:{sign}.{digits}f}"


def _percent(value: float | None, digits: int = 1) -> str:
    return "–" if value is None or not math.isfinite(value) else f"{value:.{digits}%}"


def _picture(figure: "Figure") -> str:
    from fairopt.reports.plots import png

    return f"data:image/png;base64,{base64.b64encode(png(figure)).decode()}"


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader("fairopt.reports"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters |= {"number": _number, "percent": _percent, "picture": _picture}
    environment.globals["plotly_js"] = lambda: Markup(get_plotlyjs())
    return environment
