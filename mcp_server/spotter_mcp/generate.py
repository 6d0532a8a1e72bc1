"""Generates the plugin files that are derived from the code. `make generated` runs it, and a test checks the result."""

import hashlib
import json
from pathlib import Path

import anyio

from spotter.app import open_app
from spotter.hosts import load_host
from spotter.settings import NODE_VARIABLES, VARIABLES
from spotter.support.files import bundle_root
from spotter_mcp.tools import sdk_server
from spotter_relay.main import JUDGE_MARKERS

_PATHS = ("SPOTTER_HOME", "SPOTTER_PYTHON", "SPOTTER_WORKER_PYTHON", "XDG_DATA_HOME", "CAVEAT_HOME")
_JUDGES = (
    *("CODEX_HOME", "CODEX_API_KEY", "OPENAI_API_KEY", "OPENAI_BASE_URL", "OPENAI_ORGANIZATION", "OPENAI_PROJECT"),
    *("CODEX_ACCESS_TOKEN", "CODEX_CA_CERTIFICATE"),
    *("DBUS_SESSION_BUS_ADDRESS", "XDG_RUNTIME_DIR"),  # For a login in the keyring.
    *("CLAUDE_CONFIG_DIR", "ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "ANTHROPIC_BASE_URL"),
    "CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC",
)
_BEDROCK = (
    *("AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY", "AWS_SESSION_TOKEN", "AWS_BEARER_TOKEN_BEDROCK", "AWS_PROFILE"),
    *("AWS_REGION", "AWS_DEFAULT_REGION", "AWS_CONFIG_FILE", "AWS_SHARED_CREDENTIALS_FILE", "AWS_CA_BUNDLE"),
    *("AWS_ENDPOINT_URL", "AWS_ROLE_ARN", "AWS_ROLE_SESSION_NAME", "AWS_WEB_IDENTITY_TOKEN_FILE"),
    *("AWS_CONTAINER_CREDENTIALS_RELATIVE_URI", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "AWS_EC2_METADATA_DISABLED"),
    *("AWS_CONTAINER_AUTHORIZATION_TOKEN", "AWS_CONTAINER_AUTHORIZATION_TOKEN_FILE"),
)
_PACKAGES = (
    *("PIP_CERT", "PIP_CLIENT_CERT", "PIP_CONFIG_FILE", "PIP_INDEX_URL", "PIP_EXTRA_INDEX_URL", "PIP_TRUSTED_HOST"),
    *("UV_DEFAULT_INDEX", "UV_INDEX", "UV_INDEX_URL", "UV_EXTRA_INDEX_URL", "UV_CONFIG_FILE", "UV_INSECURE_HOST"),
    *(
        "UV_KEYRING_PROVIDER",
        "UV_NATIVE_TLS",
        "UV_SYSTEM_CERTS",
        "UV_PYTHON_INSTALL_MIRROR",
        "XDG_CONFIG_HOME",
        "NETRC",
    ),
)
_NETWORK = (
    *("HTTPS_PROXY", "https_proxy", "HTTP_PROXY", "http_proxy", "ALL_PROXY", "all_proxy", "NO_PROXY", "no_proxy"),
    *("SSL_CERT_FILE", "SSL_CERT_DIR", "SSL_CLIENT_CERT", "REQUESTS_CA_BUNDLE"),
)


def generated_files() -> dict[Path, str]:
    root = bundle_root()
    manifest = (root / ".claude-plugin" / "plugin.json").read_text("utf-8")
    # The digest is computed here, since `hashlib` would add 4 MB to the relay.
    digest = hashlib.sha256((root / "mcp_server" / "requirements.txt").read_bytes()).hexdigest()
    return {
        root / "mcp_server" / "tools.json": json.dumps(anyio.run(_tool_listing), indent=2) + "\n",
        root / ".codex-plugin" / "plugin.json": json.dumps(_codex_manifest(manifest), indent=2) + "\n",
        root / ".plugin" / "plugin.json": json.dumps(_copilot_manifest(manifest), indent=2) + "\n",
        root / "plugin.json": manifest,  # A copy, because a link of this name makes Codex drop the whole plugin.
        root / "mcp_server" / "environment-name.txt": digest[:16] + "\n",
    }


async def _tool_listing() -> object:
    """The relay's answer to `tools/list`."""
    async with open_app(load_host("claude"), Path()) as app:
        tools = await sdk_server(app).list_tools()
    return [tool.model_dump(mode="json", by_alias=True, exclude_none=True) for tool in tools]


def _codex_manifest(claude_manifest: str) -> object:
    """Adapt Claude Code's manifest for Codex, which passes the server only the variables that are listed here."""
    server = {
        "command": "./mcp_server/launch",
        "args": ["--host", "codex"],
        "cwd": ".",
        "env_vars": [
            *_PATHS,
            *VARIABLES.values(),
            *NODE_VARIABLES,
            *JUDGE_MARKERS,
            *_JUDGES,
            *_BEDROCK,
            *_PACKAGES,
            *_NETWORK,
        ],
    }
    shared = json.loads(claude_manifest)
    del shared["userConfig"]  # Codex has no screen for it.
    return shared | {"hooks": "./hooks/codex.json", "mcpServers": {"spotter": server}}


def _copilot_manifest(claude_manifest: str) -> object:
    """Adapt it for Copilot, which puts each listed tool and agent in every request. Only hints name these two tools."""
    server = {
        "command": "${PLUGIN_ROOT}/mcp_server/launch",
        "args": ["--host", "copilot"],
        "tools": ["notes_read", "notes_record"],
    }
    shared = json.loads(claude_manifest)
    del shared["userConfig"]
    return shared | {"hooks": "./hooks/copilot.json", "agents": [], "mcpServers": {"spotter": server}}


if __name__ == "__main__":
    for path, text in generated_files().items():
        path.write_text(text, encoding="utf-8")
