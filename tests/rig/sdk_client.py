"""The real server, through the SDK's own client."""

import anyio
from mcp import Client, StdioServerParameters

from rig.sandbox import REPO


def with_client(box, conversation):
    async def run():
        arguments = ["-I", "-S", str(REPO / "mcp_server" / "launch.py")]
        env = box.env | {"CLAUDE_PROJECT_DIR": str(box.project)}
        async with Client(StdioServerParameters(command="python3", args=arguments, env=env)) as client:

            async def call(name, **arguments):
                result = await client.call_tool(name, arguments)
                return result.content[0].text if result.is_error or name == "hook" else result.structured_content

            await conversation(client, call)

    anyio.run(run)
