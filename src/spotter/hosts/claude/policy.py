"""Decides which servers, plugins and definitions are ruled out by allow lists, deny lists and managed settings."""

import re
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import urlsplit

from spotter.catalog.sources import Server
from spotter.hosts.claude.config import ClaudeConfig, expand
from spotter.support.json_values import strings, table, tables

Rule = dict[str, Any]
_PLAIN_NAME = re.compile(r"[A-Za-z0-9_-]+")
_DEFAULT_PORTS = {"http": ":80", "https": ":443"}


def is_plugin_only(config: ClaudeConfig, surface: str) -> bool:
    """Whether skills, agents or MCP servers may come only from plugins and administrators."""
    locks = (policy.get("strictPluginOnlyCustomization") for policy in config.policies)
    return any(surface in lock if isinstance(lock, list) else lock for lock in locks)


def why_server_is_blocked(config: ClaudeConfig, server: Server, is_managed: bool) -> str:
    layers = config.layers(with_project=True) + config.policies
    denied = [rule for layer in layers for rule in tables(layer.get("deniedMcpServers"))]
    if any(rule.get("serverName") == server.name or _names_endpoint(config, rule, server) for rule in denied):
        return "deniedMcpServers rules it out"
    if not is_managed and not all(_allows(config, rules, server) for rules in _allow_lists(config)):
        return "allowedMcpServers does not list it"
    return ""


def why_plugin_is_blocked(config: ClaudeConfig, plugin_id: str, marketplace_source: Rule) -> str:
    for policy in config.policies:
        if table(policy.get("enabledPlugins")).get(plugin_id) is False:
            return "enabledPlugins turns it off"
        if any(_names_source(rule, marketplace_source) for rule in tables(policy.get("blockedMarketplaces"))):
            return "blockedMarketplaces lists its marketplace"
        known = policy.get("strictKnownMarketplaces")
        if known is not None and not any(_names_source(rule, marketplace_source) for rule in tables(known)):
            return "strictKnownMarketplaces does not list its marketplace"
    return ""


def _allow_lists(config: ClaudeConfig) -> list[list[Rule]]:
    """The allow lists, all of which a server must pass. A user's rules widen an administrator's, unless forbidden."""
    key = "allowedMcpServers"
    policies = [policy for policy in config.policies if key in policy]
    if any(policy.get("allowManagedMcpServersOnly") for policy in config.policies):
        return [tables(policy[key]) for policy in policies]
    widening = [rule for rules in config.values(key, trusted=True) for rule in tables(rules)]
    if not policies and not config.values(key, trusted=True):  # An untrusted project's list can only restrict.
        return [tables(rules) for rules in config.values(key)]
    return [tables(policy[key]) + widening for policy in policies] or [widening]


def _allows(config: ClaudeConfig, rules: list[Rule], server: Server) -> bool:
    """Whether one allow list admits a server.

    Rules by name are ignored once any rule gives a command or a URL, and never match a plugin's server.
    """
    exact_key = "serverCommand" if server.connection.command else "serverUrl"
    if any(exact_key in rule for rule in rules):
        return any(_names_endpoint(config, rule, server) for rule in rules)
    return bool(_PLAIN_NAME.fullmatch(server.name)) and any(rule.get("serverName") == server.name for rule in rules)


def _names_endpoint(config: ClaudeConfig, rule: Rule, server: Server) -> bool:
    if server.connection.command:
        command = tuple(expand(word, config.environment) for word in strings(rule.get("serverCommand")))
        return command == server.connection.command
    patterns = (expand(pattern, config.environment) for pattern in strings(rule.get("serverUrl")))
    return any(url_matches(pattern, server.connection.url) for pattern in patterns)


def url_matches(pattern: str, url: str) -> bool:
    """Match a URL part by part, so that a wildcard in the host cannot match a path. No path means any path."""
    if pattern == "*":
        return True
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    scheme, _, rest = pattern.partition("://")
    host, slash, path = rest.partition("/")
    wanted_path = slash + path or "*"
    actual_path = parts.path or "/"
    if "?" in wanted_path:
        actual_path += f"?{parts.query}"
    actual_host = _plain_host(parts.netloc.rpartition("@")[2], parts.scheme)
    wanted_host = _plain_host(host, parts.scheme)
    host_matches = _glob(wanted_host, actual_host) or _glob(wanted_host.removesuffix(":*"), actual_host)
    return _glob(scheme.lower(), parts.scheme) and host_matches and _glob(wanted_path, actual_path)


def _plain_host(host: str, scheme: str) -> str:
    host = host.lower().removesuffix(_DEFAULT_PORTS.get(scheme, ""))
    return host.removesuffix(".").replace(".:", ":")


def _names_source(rule: Rule, source: Rule) -> bool:
    address = _address(source)
    if rule.get("source") == "hostPattern":
        return "path" not in source and _searches(rule.get("hostPattern"), address.partition("/")[0])
    if rule.get("source") == "pathPattern":
        return _searches(rule.get("pathPattern"), str(source.get("path", "")))
    return _glob(_address(rule), address) and rule.get("ref") in (None, source.get("ref"))


def _address(source: Rule) -> str:
    """A marketplace's address in a normal form, so that the different URLs of one repository are equal."""
    if "repo" in source:
        return f"github.com/{source['repo']}".lower()
    if "url" in source:
        place = re.sub(r"^(?:[\w+]+://)?(?:[^@/]+@)?", "", str(source["url"]))
        return place.replace(":", "/", 1).removesuffix("/").removesuffix(".git").lower()
    return str(source.get("path") or source.get("package") or source.get("source"))


def _glob(pattern: str, text: str) -> bool:
    """Match a pattern in which only `*` is special."""
    return fnmatchcase(text, re.sub(r"[?\[]", r"[\g<0>]", pattern))


def _searches(pattern: object, text: str) -> bool:
    try:
        return bool(text and re.search(str(pattern), text))
    except re.error:
        return False
