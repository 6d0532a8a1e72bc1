"""A conversation of many turns with one real Claude Code process."""

import json
import subprocess
import threading
from contextlib import suppress

import psutil


class Chat:
    def __init__(self, claude, *args, report_hooks=True, **env):
        command = [claude.binary, "-p", "--input-format", "stream-json", "--output-format", "stream-json", "--verbose"]
        self.process = subprocess.Popen(
            [*command, *["--include-hook-events"] * report_hooks, "--permission-mode", "manual", *claude.flags, *args],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            cwd=claude.project,
            env=claude.env | env,
            encoding="utf-8",
        )
        self.events = []
        self.id = None

    def send(self, prompt):
        self.process.stdin.write(json.dumps({"type": "user", "message": {"role": "user", "content": prompt}}) + "\n")
        self.process.stdin.flush()
        return self.next_result()

    def next_result(self):
        watchdog = threading.Timer(90, self.process.kill)
        watchdog.start()
        try:
            for line in self.process.stdout:
                self.events.append(event := json.loads(line))
                if event["type"] == "result":
                    self.id = event["session_id"]
                    return event.get("result")
        finally:
            watchdog.cancel()
        raise AssertionError("the host ended before the turn did")

    @property
    def notices(self):
        """What the interactive interface would show the user, apart from a finding under its reply."""
        notices = []
        for event in self.events:
            if event.get("subtype") == "hook_response":
                assert event["outcome"] == "success", event
                notices += filter(None, [json.loads(event["output"] or "{}").get("systemMessage")])
            elif event.get("subtype") == "ui_log" and not event["text"].startswith("This reply did not use"):
                notices.append(("Spotter " if event["text"].startswith("suggested") else "Spotter: ") + event["text"])
        return notices

    def worker(self):
        for child in psutil.Process(self.process.pid).children(recursive=True):
            with suppress(psutil.NoSuchProcess):  # A judge or a probed server may end at any moment.
                if "spotter_mcp" in child.cmdline():
                    return child
        return None

    def __enter__(self):
        return self

    def __exit__(self, *exc_info):
        self.process.stdin.close()
        try:
            self.process.wait(30)
        finally:
            self.process.kill()
            self.process.stdout.close()
