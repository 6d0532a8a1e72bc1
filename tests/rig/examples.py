"""Tools and prompts that many tests share."""

from spotter.model import Tool

DEPLOY = Tool("deploy", "skill", "deploy", "Deploys the app")
RELEASE = "release-notes", "Writes release notes and the changelog entry for a new version."
MIGRATION = "database-migration", "Writes a safe, reversible database schema migration that adds or drops a column."
POSTMORTEM = "incident-postmortem", "Drafts a blameless postmortem of an outage, with timeline and root cause."
AUDITOR = "security-auditor", "Audits code for security vulnerabilities such as SQL injection and leaked secrets."
TICKET = {"name": "create_ticket", "description": "Create a ticket in the team's issue tracker."}
FACT = {"name": "store_fact", "description": "Store a fact in long-term memory so that later sessions can recall it."}

WANTS_RELEASE = "Write the release notes and changelog entry for version 2.4"
WANTS_MIGRATION = "Write a reversible database schema migration that drops the fax column"
WANTS_TICKET = "Create a ticket in the issue tracker for the checkout bug"
MAYBE_RELEASE = "Draft an announcement for customers about 2.4"
ORDINARY = "Rename the variable tmp to total"
ORDINARY_REPLY = "I renamed the variable in three files and updated the two call sites that used the old name. " * 2
UNCHECKED_REPLY = (
    "I renamed the variable in three files. I believe that the library's current version still accepts the old name, "
    "but I have not checked its documentation."
)


def plain_picks(document):
    """What a scripted judge says unless told otherwise: yes to the plain requests above, and no to all else."""
    wanted = {WANTS_RELEASE: RELEASE[0], WANTS_MIGRATION: MIGRATION[0], WANTS_TICKET: "mcp__tracker__create_ticket"}
    return [tool for prompt, tool in wanted.items() if prompt in document["prompt"] and "reply" not in document]


def skill(name, description):
    return Tool(name, "skill", name, description)


def agent(name, description):
    return Tool(name, "agent", name, description)


def mcp(server, name, description=""):
    return Tool(f"mcp__{server}__{name}", "mcp", name, description, server)


def plain_keeps(document):
    """A scripted judge's numbers: it keeps what starts with "Never", and drops the last when told to forget."""
    keep = [int(number) for number, text in document.get("sentences", {}).items() if text.startswith("Never")]
    is_withdrawal = document["prompt"].startswith("Forget")
    return {"keep": keep, "drop": [len(document.get("standing", {}))] if is_withdrawal else []}
