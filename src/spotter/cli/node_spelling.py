"""The Node Spotter's names for jobs that we also do."""

import json
from pathlib import Path
from typing import Annotated, Literal

import typer

from spotter.cli import findings, report
from spotter.cli.options import HostAgent, ProjectFolder
from spotter.judges import JudgeChoice
from spotter.support.errors import SpotterError
from spotter.support.text import decode_file

daemon, evaluation, auditor = (typer.Typer(no_args_is_help=True) for _ in range(3))
GROUPS = {"daemon": daemon, "evaluation": evaluation, "auditor": auditor}

evaluation.command("report")(report.report)
evaluation.command("cases")(findings.list_findings)
evaluation.command("case")(findings.show)


@daemon.command(context_settings={"allow_extra_args": True, "ignore_unknown_options": True})
def start() -> None:
    """Explain that no daemon is needed."""
    print("Spotter needs no daemon: the host starts it with each conversation. `spotter status` lists those.")


@auditor.command()
def judge(
    stage: Annotated[Literal["user_input", "turn_end"], typer.Option()],
    file: Annotated[Path, typer.Option("--input", help="JSON with user_input, or final_response and used_tools.")],
    backend: Annotated[JudgeChoice | None, typer.Option()] = None,
    folder: ProjectFolder = Path(),
    host_agent: HostAgent = None,
) -> None:
    """Audit one input file, like `spotter audit --json`."""
    from spotter.admin.evaluation.cases import Case, bad_input
    from spotter.cli import projects
    from spotter.cli.audit_session import AuditSession

    try:
        given = json.loads(decode_file(file.read_bytes()))
        if not isinstance(given, dict):
            raise SpotterError(f"{file} is not a JSON object. Put user_input or final_response inside one.")
        fields = {key.replace("_", "").lower(): value for key, value in given.items()}
        prompt = fields.get("userinput", "" if stage == "turn_end" else None)
        case = {"prompt": prompt, "reply": fields.get("finalresponse"), "used": fields.get("usedtools", [])}
        request = Case.model_validate({"stage": stage, **case}).request()
    except ValueError as error:
        raise bad_input(str(file), error, "It needs user_input, or final_response and used_tools.") from error
    session = AuditSession(projects.open_project(folder, host_agent), None, backend, explain=False)
    session.run_one(request, as_json=True)
    raise typer.Exit(session.has_failed)
