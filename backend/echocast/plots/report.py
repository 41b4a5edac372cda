"""The HTML report: the viewer, the scores and the user's notes in one file."""

import base64
from collections.abc import Iterable
from html import escape

from echocast.plots.exhibit import Exhibit
from echocast.plots.viewer.markup import standalone_html
from echocast.scores.catalogue import score_named
from echocast.scores.formatting import number, score_label
from echocast.scores.tally import AGGREGATION, Tally
from echocast.studies.forecast_case import NOT_OBSERVED, CaseScores

_STYLE = """
:root { color-scheme: light dark; font: 16px/1.5 system-ui, sans-serif; }
body { max-width: 80rem; margin: 1.5rem auto; padding: 0 1rem; }
h1 { margin-bottom: 0; font-size: 1.6rem; overflow-wrap: anywhere; }
h2 { margin: 1.5rem 0 0.5rem; font-size: 1.2rem; }
blockquote { margin: 0 0 1rem; padding: 0 1rem; border-left: 4px solid #8888; }
blockquote { white-space: pre-wrap; overflow-wrap: anywhere; }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; }
th, td { padding: 0.2rem 0.8rem; border-bottom: 1px solid #8884; text-align: right; }
th:first-child, td:last-child:not(.number) { text-align: left; }
.wide { overflow-x: auto; }
"""


def report(exhibit: Exhibit) -> bytes:
    """A page that needs no server and no network."""
    facts = (
        f"Issued {exhibit.radar.label(exhibit.issue)}, to {exhibit.lead_label(exhibit.steps)}. "
        f"Models: {', '.join(exhibit.forecasts)}. Unit: {exhibit.quantity.unit}."
    )
    remarks = f"<blockquote>{escape(exhibit.remarks)}</blockquote>" if exhibit.remarks else ""
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta name="generator" content="EchoCast">
<link rel="icon" href="data:,">
<title>{escape(exhibit.caption)}</title>
<style>{_STYLE}</style>
</head>
<body>
<h1>{escape(exhibit.case.title)}</h1>
<p>{escape(facts)}</p>
{remarks}
{standalone_html(exhibit)}
<h2>Scores</h2>
{_scores(exhibit)}
</body>
</html>
""".encode(errors="replace")


def _scores(exhibit: Exhibit) -> str:
    if not exhibit.case.is_observed:
        return f"<p>{NOT_OBSERVED}</p>"
    scores = CaseScores(exhibit.case, exhibit.forecasts)
    tallies = scores.tallies()
    first = next(iter(tallies.values()))
    method = (
        f"{exhibit.case.describe()}. An event is a value at or above the threshold; "
        f"{AGGREGATION}. Unobserved pixels are left out, and n/a means no events."
    )
    notes = dict.fromkeys([*exhibit.notes, *(n for one in tallies.values() for n in one.notes)])
    csv = base64.b64encode(scores.csv(tallies)).decode()
    return f"""<p>{escape(method)}</p>
<div class="wide">{_overall(tallies, exhibit.case.threshold)}</div>
{_by_lead(tallies, exhibit.case.threshold) if first.scoring.thresholds else ""}
<p><a download="{escape(exhibit.file_name(".csv"))}" href="data:text/csv;base64,{csv}">All scores
as CSV</a></p>
<ul>{"".join(f"<li>{escape(note)}</li>" for note in notes)}</ul>"""


def _overall(tallies: dict[str, Tally], warning: float | None) -> str:
    scoring = next(iter(tallies.values())).scoring
    wanted: list[tuple[str, float | None]] = [("csi", level) for level in scoring.thresholds]
    if warning is not None:
        wanted += [(name, warning) for name in ("pod", "far", "bias", "fss_11")]
    wanted += [("mae", None), ("ssim", None)]
    rows = [
        _row(
            score_label(name, level, scoring.unit),
            (one.value(name, level) for one in tallies.values()),
            f"<td>{escape(score_named(name).help)}</td>",
        )
        for name, level in wanted
    ]
    return _table(["All leads", *tallies], rows)


def _by_lead(tallies: dict[str, Tally], warning: float | None) -> str:
    first = next(iter(tallies.values()))
    level = first.scoring.thresholds[0] if warning is None else warning
    rows = [_row(name, one.by_lead("csi", level)) for name, one in tallies.items()]
    heads = [f"Lead ({first.lead_unit})", *(f"{lead:g}" for lead in first.leads)]
    title = escape(score_label("csi", level, first.scoring.unit))
    return f'<h2>{title}, by lead</h2>\n<div class="wide">{_table(heads, rows)}</div>'


def _row(head: str, values: Iterable[float], more: str = "") -> str:
    cells = "".join(f'<td class="number">{number(value)}</td>' for value in values)
    return f"<tr><th>{escape(head)}</th>{cells}{more}</tr>"


def _table(heads: list[str], rows: list[str]) -> str:
    top = "".join(f"<th>{escape(head)}</th>" for head in heads)
    return "\n".join(["<table>", f"<tr>{top}</tr>", *rows, "</table>"])
