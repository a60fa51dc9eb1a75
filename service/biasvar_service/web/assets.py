"""Scripts and style sheets, all from this server."""

from importlib.metadata import version
from pathlib import Path

from flask import Blueprint, Response, send_file, send_from_directory, url_for

from biasvar.figures import markup

_OWN = Path(__file__).with_name("static")
_YEAR_SECONDS = 365 * 86_400

blueprint = Blueprint("assets", __name__)


@blueprint.get("/static/<name>")
def static(name: str) -> Response:
    """A file of the pages, or one that they share with reports. Browsers ask whether it changed."""
    shared = name in ("figures.js", "style.css")
    return send_from_directory(markup.STATIC if shared else _OWN, name)


@blueprint.get("/static/plotly.min.js")
def plotly() -> Response:
    """Browsers keep it, since its address changes with its version."""
    return send_file(markup.plotly_script(), max_age=_YEAR_SECONDS)


@blueprint.app_template_global()
def asset_url(name: str) -> str:
    return url_for("web.assets.static", name=name)


@blueprint.app_template_global()
def plotly_url() -> str:
    return url_for("web.assets.plotly", version=version("plotly"))
