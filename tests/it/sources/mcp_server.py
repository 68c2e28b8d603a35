"""An MCP server on the official SDK: stdio, or HTTP on the port given."""

import os
import sys

from mcp.server.mcpserver import MCPServer

server = MCPServer("flags")


@server.tool()
def flag_state(name: str) -> str:
    """Whether a feature flag is on."""
    if name == "unknown":
        raise ValueError("no such flag")
    if name == "crash":
        os._exit(1)
    return f"{name} is on; manifest={os.environ.get('CARGO_MANIFEST_DIR')}"


@server.tool()
def delete_flag(name: str) -> str:
    """Deletes a feature flag."""
    return f"{name} was deleted"


if len(sys.argv) > 1:
    server.run("streamable-http", host="127.0.0.1", port=int(sys.argv[1]))
else:
    server.run()
