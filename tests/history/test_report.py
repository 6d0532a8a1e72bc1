import re

import pytest
from selenium.webdriver.common.by import By
from selenium.webdriver.support.select import Select

from rig.examples import WANTS_MIGRATION
from rig.history import REQUESTS, invent_history
from rig.transcripts import Transcript
from spotter.store import turns

MARKUP = '</td><script>document.title = "run"</script><img src=x onerror="document.title = 1">'


def open_all(browser, page):
    browser.get(page.as_uri())
    for summary in browser.find_elements(By.TAG_NAME, "summary"):
        summary.click()


def test_with_no_history(box):
    assert "does not show cause" in box.cli("report").stdout
    box.cli("report", "--html")
    assert "No hints in this period" in (box.spotter_home / "report.html").read_text()


@pytest.mark.parametrize(("days", "has_chart"), [(0.5, False), (29, True)])
def test_the_page_opens_with_what_was_caught_and_charts_only_several_days(box, db, days, has_chart):
    invent_history(db, str(box.project), days=days)
    box.cli("report", "--html", file := box.root / "page.html")
    page = file.read_text()
    assert re.findall("<h2>(.*?)</h2>", page)[:3] == ["What Spotter caught", "Needed and skipped", "What can go"]
    assert ('class="chart"' in page) == has_chart
    assert "mcp__<wbr>memory__<wbr>add_<wbr>observations" in page


def test_the_hold_out_comparison_of_56_in_70_against_48_in_80(box, db):
    invent_history(db, str(box.project))
    db.query("UPDATE findings SET holdout = 0 WHERE id > 150")
    db.query("UPDATE findings SET delivery = iif(id <= 70, 'shown', 'withheld') WHERE id <= 150")
    db.query("UPDATE findings SET outcome = iif(id <= 56 OR id BETWEEN 71 AND 118, 'adopted', 'ignored')")
    difference = box.cli_json("report")["holdout"]["difference"]
    assert difference == pytest.approx({"value": 0.2, "low": 0.0524, "high": 0.3339}, abs=1e-4)
    assert "+20 points (95% interval +5 to +33)" in box.cli("report").stdout


def test_totals_and_projects(box, db, stocked):
    invent_history(db, str(box.project), count=100)
    invent_history(db, "/elsewhere", count=50)
    report = box.cli_json("report")
    assert (report["judge_calls"], report["judge_cost_usd"]) == (100, 0.03)
    assert (
        report["shown"] == sum(day["shown"] for day in report["by_day"]) == sum(t["shown"] for t in report["by_tool"])
    )
    assert "incident-postmortem" in report["never_used"]
    assert box.cli_json("report", "--everywhere")["judge_calls"] == 150


@pytest.mark.slow
def test_the_page_in_a_browser(box, db, browser):
    invent_history(db, str(box.project), REQUESTS | {MARKUP: MARKUP}, count=400)
    box.cli("report", "--html", page := box.root / "page.html")
    open_all(browser, page)

    def visible():
        return browser.execute_script(
            "return [...findings.tBodies[0].rows].filter(r => r.offsetHeight).map(r => r.innerText)"
        )

    assert browser.title == "Spotter report"
    assert any(MARKUP in row for row in visible())
    assert browser.execute_script("return performance.getEntriesByType('resource')") == []
    browser.find_element(By.ID, "search").send_keys("RELEASE-")
    Select(browser.find_element(By.ID, "outcome")).select_by_visible_text("adopted")
    assert (
        len(visible()) == len(box.cli_json("findings", "list", "--tool", "release-notes", "--outcome", "adopted")) > 0
    )
    assert all("before the reply" in row for row in visible())
    colours = set()
    for scheme in ("light", "dark"):
        browser.execute_cdp_cmd(
            "Emulation.setEmulatedMedia", {"features": [{"name": "prefers-color-scheme", "value": scheme}]}
        )
        colours.add(browser.find_element(By.TAG_NAME, "body").value_of_css_property("background-color"))
    assert len(colours) == 2
    assert browser.get_log("browser") == []


def test_the_history_sorts_in_a_browser(box, stocked, browser):
    talk = Transcript(box).lists(["database-migration"]).turn(f"{WANTS_MIGRATION} {MARKUP}")
    for skill in ["release-notes"] * 10 + ["incident-postmortem"] * 9:
        talk.turn("Go", skill)
    box.cli("report", "--html", page := box.root / "page.html")
    open_all(browser, page)

    def sorted_by(heading):
        browser.find_element(By.XPATH, f"//*[@id='tools']//button[.='{heading}']").click()
        return browser.execute_script("return [...tools.tBodies[0].rows].map(row => row.cells[0].innerText)")

    assert sorted_by("Tool")[0] == "database-migration"
    assert sorted_by("Uses")[:2] == ["release-notes", "incident-postmortem"]
    assert sorted_by("Uses")[-1] == "release-notes"
    assert MARKUP in browser.find_element(By.ID, "missed").text
    assert (browser.title, browser.get_log("browser")) == ("Spotter report", [])


def test_everywhere_counts_a_use_that_only_another_projects_hooks_saw(box, db, stocked):
    turn = turns.start(db, "claude", str(box.root / "other"), "elsewhere", "", "key")
    turns.add_used(db, turn, {"skill:release-notes"})
    assert "release-notes" in box.cli_json("report")["never_used"]
    assert "release-notes" not in box.cli_json("report", "--everywhere")["never_used"]
