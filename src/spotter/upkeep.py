"""Housekeeping for every hook: keeps the catalog current, tidies the stores, and tells the user of problems."""

import gc
import itertools
import subprocess
import time
from functools import partial
from pathlib import Path

import anyio
from anyio import to_thread

from spotter.events import PromptEntered, PromptSubmitted, Receipt, Reply, ToolsCalled, TurnEnded
from spotter.hook import Hook
from spotter.hosts.base import Listing
from spotter.project import Project
from spotter.store import environments, findings, retention
from spotter.store.presence import Presence
from spotter.support.errors import Failures
from spotter.support.processes import own_module, release_freed_memory
from spotter.support.tasks import HOST_FIRST_SECONDS
from spotter.support.text import count, one_line

MAX_MISTAKES_TOLD = 5
TIDY_SECONDS = 3600
TURNS_BETWEEN_RELEASES = 4
FIRST_LIST_SECONDS = 0.3
SMALL_TRANSCRIPT_BYTES = 2_000_000

DRAWS_ON_PLAN = 'Its judge is a small model whose calls draw on your plan or API key. To stop that, put judge = "none"'


class ListingReader:
    """Reads from one conversation's transcript which tools the model was shown, and passes them to the catalog."""

    def __init__(self) -> None:
        self.has_started = False
        """False until the first tool call or turn end. Until then the transcript may be long, and list old servers."""
        self._path: Path | None = None
        self._listing: Listing | None = None
        self._reading = anyio.Lock()

    def is_quick(self, transcript: Path) -> bool:
        """Whether a prompt can afford to wait for `read`, because only new rows or a small file are left to read."""
        if transcript == self._path and not self._reading.locked():
            return True
        return transcript.is_file() and transcript.stat().st_size < SMALL_TRANSCRIPT_BYTES

    async def read(self, project: Project, transcript: Path) -> None:
        async with self._reading:
            if transcript != self._path:
                self._path = transcript
                self._listing = project.host.catalog.listing(transcript)
            if self._listing:
                project.catalog.reconcile(await to_thread.run_sync(self._listing.read))


class Upkeep:
    def __init__(self, failures: Failures) -> None:
        self._failures = failures
        self._presence = Presence()
        self._prepared: set[Path] = set()
        self._tidy_at = 0.0
        self._turns = itertools.count(1)

    def prepare(self, project: Project) -> None:
        if project.folder not in self._prepared:
            self._prepared.add(project.folder)
            project.tasks.start(project.refresh)

    async def handle(self, hook: Hook) -> None:
        self.prepare(hook.project)
        await self._keep_catalog_current(hook)
        self._start_chores(hook)
        for problem in hook.settings_problems:
            hook.tell_once(problem, f"Spotter: {problem}")
        if isinstance(hook.event, PromptSubmitted):
            _tell_of_mistakes(hook)
        self._presence.note(hook.db, hook.host.name, hook.project.root, hook.event)

    def _start_chores(self, hook: Hook) -> None:
        tasks = hook.project.tasks
        if time.monotonic() > self._tidy_at:
            self._tidy_at = time.monotonic() + TIDY_SECONDS
            tasks.start(_tidy, hook, self._failures, after=HOST_FIRST_SECONDS)
        if not isinstance(hook.event, TurnEnded):
            return
        tasks.start(hook.project.resources.checkpoint_if_due, after=HOST_FIRST_SECONDS)
        if next(self._turns) % TURNS_BETWEEN_RELEASES == 0:
            tasks.start(_free_memory, after=HOST_FIRST_SECONDS)

    async def _keep_catalog_current(self, hook: Hook) -> None:
        event = hook.event
        project = hook.project
        reader = hook.conversation.state(ListingReader)
        is_first_call = isinstance(event, ToolsCalled) and event.transcript and not reader.has_started
        if isinstance(event, PromptSubmitted):
            await _update_catalog_now(hook, reader)
        elif isinstance(event, TurnEnded) or is_first_call:
            reader.has_started = True
            project.tasks.start(_update_catalog, project, reader, event.transcript, after=HOST_FIRST_SECONDS)


async def _free_memory() -> None:
    gc.collect()  # A finished audit is a reference cycle, and holds a copy of all that was learnt.
    await to_thread.run_sync(release_freed_memory)


def _tell_of_mistakes(hook: Hook) -> None:
    """Tell of each mistake in `.spotter.toml`, once for all conversations."""
    files = hook.project.guidance
    for mistake in files.load(hook.tools).mistakes[:MAX_MISTAKES_TOLD]:
        told = one_line(mistake.describe(with_word=True))
        topic = f"{hook.project.repository} {mistake.word[:80]} {mistake.source[:200]} {mistake.message}"
        hook.tell_once_in_all(topic, f"Spotter: {files.shared_path}: {told}")


async def _update_catalog_now(hook: Hook, reader: ListingReader) -> None:
    """Update the catalog before this prompt's audit, so that an edited skill or a queued prompt is not missed."""
    project = hook.project
    transcript = hook.event.transcript
    if transcript and reader.has_started and reader.is_quick(transcript):
        await reader.read(project, transcript)
    before = project.catalog.snapshot
    if project.bridge.is_connected and before.has_unknown_servers:
        with hook.wait_at_most(FIRST_LIST_SECONDS):
            await project.catalog.wait_for_live()
    if await project.catalog.scan() is not before:
        project.tasks.start(project.refresh)


async def _update_catalog(project: Project, reader: ListingReader, transcript: Path | None) -> None:
    if transcript:
        await reader.read(project, transcript)
    await project.refresh()


async def _tidy(hook: Hook, failures: Failures) -> None:
    """Delete what has expired. The archive is tidied even if the handoff has since been turned off."""
    with failures.reporting("its housekeeping"):
        retention.tidy(hook.db)
    if (hook.project.home / retention.ARCHIVE).is_file():
        with failures.reporting("tidying its archive"):
            from spotter.handoff import archive

            await archive.tidy(hook.project.resources.database(archive.open_archive))
    await hook.project.resources.checkpoint_if_due()
    with failures.reporting("removing its old environments"):
        await to_thread.run_sync(environments.remove_unused, hook.project.home)


def welcome(hook: Hook) -> Reply:
    """Say, once for each host, that the first set-up has finished."""
    project = hook.project
    if not isinstance(hook.event, PromptEntered | TurnEnded):
        return Reply()
    marker = project.home / f"welcomed-{hook.host.name}"  # A file, because the store's notices expire.
    if marker.exists() or hook.host.hooks.is_headless() or hook.conversation.is_pending("welcome"):
        return Reply()
    if not project.is_indexed or project.catalog.snapshot.awaits_lists(hook.settings.no_probe):
        return Reply()
    text = f"Spotter is ready, with {count(len(hook.tools), 'tool')} in its catalog."
    if hook.host.has("history"):
        history = hook.host.hooks.spell_own_command("history")
        text += f" {history} shows which you use, what they cost and what you missed."
    if (judge := project.judge()) and judge.name != "http":
        text += f" {DRAWS_ON_PLAN} in {project.home / 'config.toml'}."
    return Reply(notices=(text,), receipts=(Receipt("welcome", partial(marker.touch, mode=0o600)),))


def start_risk_check(hook: Hook) -> None:
    """Have Codex check the new findings' risks, in a process of its own that nothing waits for."""
    ids = findings.claim_unsent(hook.db, hook.event.conversation)
    if not ids:
        return
    mode = "dry-run" if hook.settings.codex_risk_check_dry_run else "run"
    command = [*own_module("spotter.second_pass.background"), hook.host.name, mode, *map(str, ids)]
    quiet = subprocess.DEVNULL  # stderr stays the worker's log. Errors are also stored with the findings.
    subprocess.Popen(command, stdin=quiet, stdout=quiet, cwd=hook.project.folder, start_new_session=True)
