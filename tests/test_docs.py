"""The reference says what the code does."""

import json
import re

import typer

from rig.sandbox import REPO
from spotter.audit.browse import FindingView
from spotter.cli.main import build_app
from spotter.settings import DEFAULTS, NODE_VARIABLES, VARIABLES
from spotter_mcp.tools import LISTED

REFERENCE = (REPO / "docs" / "reference.md").read_text()


def rows(heading):
    section = REFERENCE.split(f"## {heading}\n")[1].split("\n## ")[0]
    return [
        [cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
        for line in section.splitlines()
        if line.startswith("| `")
    ]


def commands(group, prefix=""):
    for name, command in group.commands.items():
        if hasattr(command, "commands") and not command.hidden:
            yield from commands(command, f"{name} ")
        elif not command.hidden:
            flags = (flag for option in command.params for flag in (option.opts[0], *option.secondary_opts))
            yield prefix + name, {flag for flag in flags if flag.startswith("--")}


def test_commands_and_options():
    documented = {}
    for command, options, _ in rows("Commands"):
        same_as = documented[options[4:-1]] if options.startswith("as ") else None
        documented[re.match(r"`([a-z -]*[a-z])", command)[1]] = same_as or set(re.findall(r"--[a-z-]+", options))
    assert documented == dict(commands(typer.main.get_command(build_app())))


def test_settings_defaults_and_variables():
    documented = {
        name.strip("`"): (json.loads(value.strip("`").replace("Unset", "null")), key.strip("`"))
        for name, value, key, _ in rows("Settings")
    }
    defaults = json.loads(json.dumps(DEFAULTS))
    assert documented == {name: (value, VARIABLES[name]) for name, value in defaults.items()}
    tools = list(LISTED)
    assert all(f"`{name}`" in REFERENCE for name in (*NODE_VARIABLES, *tools))
    assert "{" + ", ".join(FindingView.model_fields) + "}" in REFERENCE


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading).lower().replace(" ", "-") for heading in headings}


def test_links_lead_somewhere():
    for page in (*REPO.glob("*.md"), *REPO.glob("docs/*.md"), *REPO.glob("bench/*.md")):
        for path, anchor in re.findall(r"\]\((?!http)([^)#]*)#?([^)]*)", page.read_text()):
            target = page.parent / path if path else page
            assert target.exists(), f"{page.name}: {path}"
            assert not anchor or anchor in anchors(target), f"{page.name}: {path}#{anchor}"
