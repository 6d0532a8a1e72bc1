"""What people really type: wrappers, refusals, routines and names. The shipped weights and the real model."""

import pytest

from rig.examples import agent, mcp, skill
from spotter.audit.pipeline import Auditor, request_from_text

REFUND, PDF = "mcp__payments__create_refund", "invoice-pdf"
WANTS_REFUND = "Create a refund for the customer's payment"
WANTS_PDF = "Export the invoices as PDF files"
CATALOG = (
    skill(PDF, "Exports invoices and billing statements as PDF files."),
    mcp("payments", "create_refund", "Create a refund for a customer's payment."),
    mcp("payments", "list_charges", "List the charges of a customer."),
    mcp("slack", "post_message", "Post a message to a Slack channel."),
    mcp("linear", "create_issue", "Create an issue in a team."),
    mcp("linear", "get_issue", "Get one issue by its id."),
    mcp("postgres", "query", "Run a read-only SQL query against the Postgres database."),
    mcp("page", "browser_hover", "Hover over an element on the page."),
    mcp("page", "browser_drag", "Drag and drop between two elements."),
    mcp("page", "browser_select_option", "Select an option in a dropdown."),
    mcp("page", "browser_screenshot", "Take a screenshot of the page in the browser."),
    mcp("disk", "list_directory", "List the files and folders in a directory."),
    mcp("disk", "read_file", "Read a file."),
    mcp("memory", "read_graph", "Read the entire knowledge graph."),
    mcp("pictures", "resize_image"),
    skill("picture-editor", "Crops, rotates and annotates an image."),
    skill("git:commit", "Create a git commit."),
    skill("git:open-pr", "Commit, push and open a pull request."),
    skill("debugging", "Use on any bug or test failure, before proposing a fix."),
    skill("write-plan", "Writes an implementation plan for a task with several steps."),
    skill("release", "Bumps the version, tags it and publishes the package."),
    agent("test-writer", "Writes unit tests for new code."),
    agent("code-reviewer", "Reviews code for bugs, style and the project's guidelines."),
    agent("swallowed-error-hunter", "Review code changes for silent failures and swallowed exceptions."),
)
OPENED = "<ide_opened_file>The user opened /shop/billing/invoices/export_pdf.py in the IDE.</ide_opened_file>"
CODEX_CONTEXT = "# Context from my IDE setup:\n\n## Active file: invoices/export_pdf.py\n\n## My request for Codex:\n"
TRACEBACK = "Traceback (most recent call last):\n  File \"app.py\", line 3, in <module>\nKeyError: 'user'"


@pytest.fixture
def plan(index_of):
    index = index_of(CATALOG)
    return lambda prompt: Auditor(index).rank(request_from_text(prompt))


@pytest.fixture
def advised(plan):
    return lambda prompt: [advice.tool.id for advice in plan(prompt).advice]


@pytest.mark.parametrize(
    "prompt",
    [
        f"{OPENED}\nrename tmp to total",
        f"<ide_selection># {WANTS_PDF}</ide_selection>rename tmp to total",
        f"{CODEX_CONTEXT}rename tmp to total",
        '<agent-message from="worker-2">Done. I exported the invoices as PDF files.</agent-message>',
        f"<cross-session-message>{WANTS_REFUND}</cross-session-message>",
        f"<system_instruction>{WANTS_PDF}</system_instruction>\nrename tmp to total",
        f"what is this? Spotter suggested the {PDF} skill",
        f"fix the spelling in this\n<pasted_content>{WANTS_REFUND}</pasted_content>",
        "[Image #9]",
        "add a null check in src/slack/post_message.py",
        "Never refund the payment yourself. Just tell me what the bug is.",
        "Just tell me what the bug is. Never refund the payment yourself.",
        "Fix the off-by-one. Don't use code-reviewer.",
        "ok don't use code-reviewer",
        "skip /commit this time",
        "fix it without /commit",
        "avoid using code-reviewer here",
        "don't test, commit, or push anything",
        "don't push, commit or open a PR, just fix the import",
        'make this shorter: "Run the tests, commit your changes, and go home"',
        "add a line to the README saying people should run /commit",
        "Don't commit yet",
        "add a hover state to the button",
        "add a drag and drop upload",
        "make the dropdown select the first option by default",
        "add a refund button to the payment page",
        "list the files in src",
        "resize the image",
        "I'll review and commit it later",
        "revert the last commit",
        "remove the debug logging",
        "why did code-reviewer flag that line?",
        "the /commit skill is too wordy",
        "the complexity is linear in the number of rows",
        "implement the Linear webhook handler",
    ],
)
def test_the_right_value_is_silence(advised, prompt):
    assert advised(prompt) == []


@pytest.mark.parametrize(
    ("prompt", "tool"),
    [
        (f"{OPENED}\n{WANTS_REFUND}", REFUND),
        (f"{CODEX_CONTEXT}{WANTS_REFUND}", REFUND),
        (f"<pasted_content>{WANTS_REFUND}</pasted_content>", REFUND),
        ("Don't forget to export the invoices as PDF files", PDF),
        ("Don't touch the tests. Create a refund for the customer's payment.", REFUND),
        ("query the local postgres database", "mcp__postgres__query"),
    ],
)
def test_a_request_is_still_heard(advised, prompt, tool):
    assert advised(prompt) == [tool]


@pytest.mark.parametrize(
    ("prompt", "tool"),
    [
        ("commit this", "git:commit"),
        ("looks good, commit and push", "git:commit"),
        ("commit it and open a PR", "git:open-pr"),
        ("debug this", "debugging"),
        (f"fix this\n{TRACEBACK}", "debugging"),
        (f"<pasted_content>{TRACEBACK}</pasted_content>", "debugging"),
        ("review my changes", "code-reviewer"),
        ("review this for silent failures and swallowed exceptions", "swallowed-error-hunter"),
        ("make a plan first", "write-plan"),
        ("write tests for this", "test-writer"),
        ("cut a release", "release"),
    ],
)
def test_a_routine_in_few_words_gets_its_general_tool(advised, prompt, tool):
    assert advised(prompt) == [tool]


@pytest.mark.parametrize(
    ("prompt", "tool"),
    [
        ("log a linear bug", "mcp__linear__create_issue"),
        ("look at ENG-42 in Linear", "mcp__linear__get_issue"),
        ("all good, /commit it", "git:commit"),
        ("all good, $commit it", "git:commit"),
        ("use code-reviewer", "code-reviewer"),
        ("PLEASE use code-reviewer on this\nthanks", "code-reviewer"),
        ("don't push, just /commit it", "git:commit"),
        ("use code-reviewer to look for silent failures and swallowed exceptions", "code-reviewer"),
        ("review my changes with swallowed-error-hunter", "swallowed-error-hunter"),
        ("use resize_image on the logo", "mcp__pictures__resize_image"),
    ],
)
def test_what_is_asked_for_by_name_wins(plan, prompt, tool):
    assert [(advice.tool.id, advice.is_asked_for) for advice in plan(prompt).advice] == [(tool, True)]


def test_an_everyday_word_does_not_name_a_server(plan):
    assert not any(advice.is_asked_for for advice in plan("cache the graph in memory").advice)
    assert plan("read the graph from the memory server").advice[0].is_asked_for


def test_a_tool_with_no_description_is_left_to_the_judge(plan):
    assert "mcp__pictures__resize_image" in [tool.id for tool in plan("resize the image").ranking.tools]
