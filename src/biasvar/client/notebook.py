"""Lays summaries out as HTML, for notebooks."""

from html import escape

from biasvar.client.summary import Summary


def to_html(summary: Summary) -> str:
    columns = summary.columns
    heading = "".join(f"<th>{escape(column.heading)}</th>" for column in columns)
    lines = [
        ('<tr style="font-weight: bold">' if at == summary.emphasis else "<tr>")
        + "".join(f"<td>{escape(cell.strip())}</td>" for cell in cells)
        + "</tr>"
        for at, cells in enumerate(zip(*(column.cells for column in columns), strict=True))
    ]
    findings = "".join(
        f"<dt>{escape(label)}</dt><dd>{escape(sentence)}</dd>"
        for label, sentence in summary.findings
    )
    # The two classes keep MathJax from reading text between dollar signs as a formula.
    return (
        '<div class="tex2jax_ignore mathjax_ignore">'
        f"<p><strong>{escape(summary.title)}</strong></p>"
        f"<table><thead><tr>{heading}</tr></thead><tbody>{''.join(lines)}</tbody></table>"
        f"<p><small>{escape(' '.join(summary.captions))}</small></p><dl>{findings}</dl></div>"
    )
