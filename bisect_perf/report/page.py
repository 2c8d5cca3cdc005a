"""`report.html`: one file that needs no network and runs no script."""

from collections.abc import Sequence

from jinja2 import Environment, PackageLoader, StrictUndefined

from bisect_perf.report.details import credit, details
from bisect_perf.report.document import tidy
from bisect_perf.report.findings import findings
from bisect_perf.report.flames import boxes
from bisect_perf.report.measurements import Measurements
from bisect_perf.report.plots import Plot
from bisect_perf.report.summary import summarise
from bisect_perf.report.text import inert, one_line


def render_page(data: Measurements, plots: Sequence[Plot]) -> str:
    templates = Environment(
        loader=PackageLoader("bisect_perf.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    templates.filters.update(tidy=tidy, inert=inert, one_line=one_line, kind=lambda part: type(part).__name__)
    explanation, culprits = data.main_explanation(), data.result.culprits
    slow_side = 0 if culprits and culprits[0].ratio < 1 else 1
    return templates.get_template("page.html.jinja").render(
        result=data.result,
        summary=summarise(data),
        plots=plots,
        flames=boxes(explanation, slow_side=slow_side) if explanation else [],
        findings=findings(data),
        sections=details(data),
        credit=credit(data.result),
    )
