import json
import subprocess
from pathlib import Path

import pytest

from rig.history import invent_history
from rig.mock_responses import code, say
from rig.sandbox import write

OPINION = {"summary": "Fine", "points": [{"finding": "1", "severity": "low", "detail": "d", "paths": ["src/a.py"]}]}
NODE = {"id": "f1", "stage": "turn_end", "toolName": "mcp__x__y", "reason": "r"}


def git(folder, *args):
    command = ["git", "-c", "user.name=t", "-c", "user.email=t@example.com", *args]
    return subprocess.run(command, cwd=folder, check=True, capture_output=True, text=True).stdout


@pytest.fixture(autouse=True)
def findings(box, bare_codex):
    for name in ("src/a.py", "docs/b.md"):
        write(box.project / name, name)
    write(box.project / ".gitignore", "*.env\n")
    box.git(box.project, "add", ".")
    box.git(box.project, "commit", "-m", "first")
    return write(box.root / "findings.json", [NODE])


def codex_runs(models, shell):
    steps = iter([code(f"text(await tools.exec_command({json.dumps({'cmd': shell, 'login': False})}))")])
    models.judge = lambda request: next(steps, None) or say(json.dumps(OPINION))


def work(box, findings, *args, status=0):
    arguments = ("--findings", findings, "--instruction", "Fix it", "--allowed-path", "src", "--approve-work")
    return json.loads(box.cli("codex", "work", *arguments, *args, status=status).stdout)


@pytest.mark.parametrize("workflow", ["risk-check", "review", "explore", "opinion"])
def test_a_read_only_pass_cannot_write_and_shows_on_its_finding(box, db, bare_codex, codex_models, findings, workflow):
    server = box.scripted_server("t")
    bare_codex.configure(
        f"[mcp_servers.s]\ncommand = {json.dumps(server['command'])}\nargs = {json.dumps(server['args'])}"
    )
    invent_history(db, str(box.project), count=20)
    box.cli("findings", "export", "--out", findings)
    codex_runs(codex_models, "cat docs/b.md; echo changed > src/a.py")
    box.cli("codex", workflow, "--findings", findings, "--out", box.root / "out.json")
    assert "Read-only file system" in json.dumps(codex_models.requests[-1]["input"])
    assert (git(box.project, "status", "--porcelain"), box.server_starts()) == ("", [])
    assert json.loads((box.root / "out.json").read_bytes())["result"] == OPINION
    assert f"Codex {workflow}: Fine" in box.cli("findings", "show", 1).stdout


@pytest.mark.parametrize(
    "shape",
    [[NODE], {"findings": [NODE]}, {"judgment": {"findings": [NODE]}}, {"stage": "turn_end", "toolIds": ["mcp__x__y"]}],
)
def test_the_node_spotters_shapes_in_a_dry_run(box, codex_models, findings, shape):
    result = json.loads(box.cli("codex", "review", "--findings", write(findings, shape), "--dry-run").stdout)
    assert (result["status"], codex_models.requests) == ("dry-run", [])
    assert "mcp__x__y" in result["prompt"]


def test_failures_are_errors_with_a_remedy(box, bare_codex, codex_models, findings):
    def error():
        return box.cli("codex", "opinion", "--findings", findings, status=1).stderr

    codex_models.judge = lambda request: say("Just prose")
    assert "did not fit the schema" in error()
    write(bare_codex.codex_home / "config.toml", "")
    assert "codex login" in error()
    (box.bin / "codex").unlink()
    assert "Install the Codex CLI" in error()
    write(findings, [{"id": "1"}])
    assert "findings export" in error()


def test_work_needs_approval_and_paths_in_the_repository(box, codex_models, findings):
    command = ("codex", "work", "--findings", findings, "--instruction", "x", "--allowed-path")
    assert "--approve-work" in box.cli(*command, "src", status=1).stderr
    assert "is not in" in box.cli(*command, "../other", "--approve-work", status=1).stderr
    assert codex_models.requests == []


def test_work_leaves_the_checkout_alone_and_a_patch_behind(box, codex_models, findings):
    write(box.project / "docs" / "b.md", "uncommitted")
    codex_runs(codex_models, f"echo new > src/a.py; echo x > src/local.env; echo bad > {box.project}/src/a.py")
    result = work(box, findings, "--remove-worktree")
    assert (result["changed_files"], "worktree" in result) == (["src/a.py", "src/local.env"], False)
    assert git(box.project, "status", "--porcelain") == " M docs/b.md\n"
    assert len(git(box.project, "worktree", "list").splitlines()) == 1
    box.git(box.project, "apply", result["patch"])
    assert (box.project / "src" / "a.py").read_text() == "new\n"


@pytest.mark.parametrize(
    "change",
    [
        "open('src2', 'w')",
        "open('hidden.env', 'w')",
        "os.rename('src/a.py', 'docs/a.py')",
        "os.rename('docs/b.md', 'src/b.md')",
        "os.symlink('../docs/b.md', 'src/link')",
    ],
)
def test_work_that_leaves_the_allowed_paths_fails_and_is_kept(box, codex_models, findings, change):
    codex_runs(codex_models, f'python3 -c "import os; {change}"')
    result = work(box, findings, status=1)
    assert "leave the allowed paths" in result["error"]
    assert Path(result["worktree"]).is_dir()
    assert Path(result["patch"]).stat().st_size
