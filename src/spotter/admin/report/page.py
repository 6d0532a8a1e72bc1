"""The report as one self-contained page."""

import jinja2

from spotter.admin.report.summary import Summary, hold_out_verdict
from spotter.support.text import valid_unicode


def render(summary: Summary) -> str:
    templates = jinja2.Environment(
        loader=jinja2.PackageLoader("spotter.admin.report", "."), autoescape=True, undefined=jinja2.StrictUndefined
    )
    return valid_unicode(
        templates.get_template("page.html").render(s=summary, verdict=hold_out_verdict(summary.holdout))
    )
