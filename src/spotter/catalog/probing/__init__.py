"""Asks MCP servers for their tools, in a child process: a server can cost it memory, but not us."""

import pickle
import subprocess
import time
from collections.abc import Iterator, Sequence
from contextlib import suppress

from spotter.catalog.sources import Connection
from spotter.command_line import command
from spotter.store.caches import Probe
from spotter.support.processes import own_module


def probe_all(connections: Sequence[Connection]) -> Iterator[tuple[int, Probe]]:
    """Each result as it comes, with its place in `connections`."""
    unanswered = set(range(len(connections)))
    argv, pipe = own_module("spotter.catalog.probing.child"), subprocess.PIPE
    # In a session of its own, so that it outlives a signal to us. Its input closes then, and it ends its servers.
    with subprocess.Popen(argv, stdin=pipe, stdout=pipe, start_new_session=True) as child:
        assert child.stdin
        assert child.stdout
        with suppress(BrokenPipeError, EOFError, pickle.UnpicklingError):  # It died, and the rest are failures.
            pickle.dump(list(connections), child.stdin)
            child.stdin.flush()
            while unanswered:
                number, probe = pickle.load(child.stdout)
                unanswered.remove(number)
                yield number, probe
    for number in unanswered:
        failure = f"Spotter's own probe stopped. Run {command('db refresh')} to see why"
        yield number, Probe(time.time(), failure=failure)
