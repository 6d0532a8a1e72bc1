"""One package per host. Each turns the host's JSON and files into the core's values, and back."""

from spotter.hosts.base import Host
from spotter.hosts.claude import Claude
from spotter.hosts.codex import Codex

HOSTS: dict[str, Host] = {"claude": Claude(), "codex": Codex()}
