"""The report as one self-contained page."""

import jinja2

from spotter.admin.report.summary import Summary, hold_out_verdict
from spotter.model import Stage
from spotter.support.files import short_path
from spotter.support.text import valid_unicode

STAGES: dict[Stage, str] = {
    "user_input": "before the reply",
    "tool_choice": "at a tool call",
    "turn_end": "after the reply",
}


def render(summary: Summary) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("spotter.admin.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    templates.filters["short_path"] = short_path
    page = templates.get_template("page.html")
    return valid_unicode(page.render(s=summary, stages=STAGES, verdict=hold_out_verdict(summary.holdout)))
