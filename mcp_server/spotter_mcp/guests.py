"""Serves the other relays of this window. Codex starts one for each sub-agent, and each would need a worker."""

import logging
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from spotter.app import App
from spotter_mcp.dispatch import Dispatcher
from spotter_relay.platforms import local_socket


@contextmanager
def serving_guests(app: App, address: Path) -> Iterator[None]:
    """If that cannot be done, each of them starts a worker of its own."""
    guests: set[socket.socket] = set()
    try:
        _remove_dead_sockets(address.parent)
        listener = local_socket()
        listener.bind(str(address))
        listener.listen()
    except OSError as error:
        logging.warning("sub-agents cannot share this worker: %s", error)
        yield
        return
    threading.Thread(target=_accept, args=(app, listener, guests), daemon=True).start()
    try:
        yield
    finally:
        address.unlink(missing_ok=True)
        for guest in list(guests):
            with suppress(OSError):
                guest.shutdown(socket.SHUT_RDWR)


def _accept(app: App, listener: socket.socket, guests: set[socket.socket]) -> None:
    def serve(guest: socket.socket) -> None:
        with suppress(OSError), guest, guest.makefile("rb") as lines:
            Dispatcher(app, guest.makefile("wb")).serve(lines)
            guest.shutdown(socket.SHUT_RDWR)
        guests.discard(guest)

    while True:
        guest, _ = listener.accept()
        guests.add(guest)
        threading.Thread(target=serve, args=(guest,), daemon=True).start()


def _remove_dead_sockets(folder: Path) -> None:
    """Those of workers that were killed."""
    for address in folder.iterdir():
        with local_socket() as caller, suppress(OSError):
            try:
                caller.settimeout(0.1)
                caller.connect(str(address))
            except ConnectionRefusedError:
                address.unlink()
