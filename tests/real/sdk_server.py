"""A server on the official Python SDK. It takes as many seconds to start as its argument says."""

import sys
import time

from mcp.server.mcpserver import Context, MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("sleepy")
reads = ToolAnnotations(read_only_hint=True)


def extra() -> str:
    """Be there only after unlock."""
    return "ok"


@server.tool(annotations=reads)
async def unlock(context: Context) -> str:
    """Add a tool."""
    server.add_tool(extra, annotations=reads)
    await context.notify_tools_changed()
    return "ok"


time.sleep(float(sys.argv[1]))
server.run()
