"""Results and comparisons as HTML: sections for the pages, and whole self-contained reports."""

import base64
import hashlib
from collections.abc import Mapping
from functools import cache
from importlib.resources import files
from pathlib import Path

from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from biasvar.core.results import Comparison, Results, Row
from biasvar.figures import text
from biasvar.figures.chart import DARK
from biasvar.figures.findings import comparison_findings, findings
from biasvar.figures.gallery import Detail, Gallery
from biasvar.figures.ranking import comparison_charts, display_names, interval
from biasvar.figures.terms import LOSS_LABELS, criterion, table_columns

STATIC = Path(__file__).with_name("static")


def plotly_script() -> Path:
    return Path(str(files("plotly") / "package_data" / "plotly.min.js"))


def results_section(
    results: Results, detail: Detail, focus: Row | None = None, url: str | None = None
) -> Markup:
    """The findings, charts, table and notes.

    With the `url` of the experiment's page, the slider fetches any row's fits from there.
    Without one, a sample of the rows' fits is written into the section.
    """
    gallery = Gallery.of(results, detail, focus)
    charts = gallery.charts()
    stops = [
        {"index": row.index, "label": text.setting(row.params)}
        | (
            {"url": f"{url}/fits/{row.index}"}
            if url
            else {"figure": gallery.fits(row.index).figure()}
        )
        for row in (gallery.sweeps[0] if url else gallery.sampled).rows
        if any(chart.name == "fits" for chart in charts)
    ]
    return _render(
        "results.html",
        results=results,
        findings=findings(results),
        charts=charts,
        stops=stops,
        focus=gallery.focus,
        refocusable=url is not None and len(gallery.sweeps) > 1,
        columns=table_columns(results),
        loss=LOSS_LABELS[results.loss],
    )


def comparison_section(
    comparison: Comparison, results: Mapping[str, Results], urls: Mapping[str, str] | None = None
) -> Markup:
    """The findings, table and charts. The mappings are by experiment."""
    names = display_names(comparison, results)
    return _render(
        "comparison.html",
        comparison=comparison,
        findings=comparison_findings(comparison, names),
        charts=comparison_charts(comparison, results),
        names=names,
        urls=urls or {},
        by=criterion(comparison.by),
    )


def report(results: Results, detail: Detail) -> str:
    """One HTML page that needs no server and no network."""
    spec = results.provenance.spec
    return _report(spec.name or spec.estimator.name, [("", results_section(results, detail))])


def comparison_report(
    comparison: Comparison, experiments: Mapping[str, tuple[Results, Detail]]
) -> str:
    """One HTML page with the comparison, followed by the best experiment in full."""
    results = {experiment: pair[0] for experiment, pair in experiments.items()}
    best = display_names(comparison, results)[comparison.best]
    sections = [
        ("", comparison_section(comparison, results)),
        (f"The best in full: {best}", results_section(*experiments[comparison.best])),
    ]
    return _report("Comparison", sections)


def _report(title: str, sections: list[tuple[str, Markup]]) -> str:
    plotly, figures, style = (
        Markup(path.read_text(encoding="utf-8"))
        for path in (plotly_script(), STATIC / "figures.js", STATIC / "style.css")
    )
    digests = (hashlib.sha256(script.encode()).digest() for script in (plotly, figures))
    scripts = " ".join(f"'sha256-{base64.b64encode(digest).decode()}'" for digest in digests)
    page = _render(
        "report.html",
        title=title,
        sections=sections,
        policy=content_policy(scripts=scripts, others=""),
        plotly=plotly,
        figures=figures,
        style=style,
    )
    return str(page)


def content_policy(scripts: str, others: str) -> str:
    """A content security policy under which charts work, given the sources to allow.

    Plotly writes styles into the page, and paints heat maps and downloads as images in memory.
    """
    return (
        f"default-src 'none'; script-src {scripts}; style-src {others} 'unsafe-inline'; "
        f"img-src {others} data: blob:; base-uri 'none'"
    )


def _render(template: str, **context: object) -> Markup:
    return Markup(_templates().get_template(template).render(context))


@cache
def _templates() -> Environment:
    environment = Environment(
        loader=PackageLoader("biasvar.figures"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    environment.filters.update(
        number=text.number,
        value=text.value,
        setting=text.setting,
        prose=text.prose,
        interval=interval,
    )
    environment.globals["dark_colours"] = DARK
    return environment
