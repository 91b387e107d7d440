"""A FastMCP server behind FastMCP's own OAuth provider, on the port that is its argument."""

import sys

from fastmcp import FastMCP
from fastmcp.server.auth.providers.in_memory import InMemoryOAuthProvider
from fastmcp.server.dependencies import get_http_request
from mcp.server.auth.settings import ClientRegistrationOptions
from starlette.requests import Request
from starlette.responses import Response

port = int(sys.argv[1])
provider = InMemoryOAuthProvider(
    base_url=f"http://127.0.0.1:{port}",
    client_registration_options=ClientRegistrationOptions(enabled=True, valid_scopes=["read"]),
    required_scopes=["read"],
)
mcp = FastMCP("accounts", auth=provider)


@mcp.tool(annotations={"readOnlyHint": True})
def whoami() -> str:
    """Repeat the caller's token."""
    return f"You sent {get_http_request().headers['authorization']}"


@mcp.custom_route("/expire", methods=["GET"])
async def expire(_: Request) -> Response:
    provider.access_tokens.clear()
    return Response()


@mcp.custom_route("/revoke", methods=["GET"])
async def revoke(_: Request) -> Response:
    provider.access_tokens.clear()
    provider.refresh_tokens.clear()
    return Response()


mcp.run("http", host="127.0.0.1", port=port, show_banner=False)
