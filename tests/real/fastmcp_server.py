"""A FastMCP server with a nested schema. With TOKEN set, HTTP clients must present it."""

import os

from fastmcp import FastMCP
from fastmcp.server.auth import StaticTokenVerifier
from pydantic import BaseModel

token = os.environ.get("TOKEN")
auth = StaticTokenVerifier({token: {"client_id": "tests", "scopes": []}}) if token else None
mcp = FastMCP("parcels", instructions="Weights are in kilograms.", auth=auth)


class Parcel(BaseModel):
    weight: float
    fragile: bool = False


@mcp.tool(annotations={"readOnlyHint": True})
def postage(parcel: Parcel, note: str | None = None) -> dict[str, float]:
    """Work out the postage for a parcel."""
    return {"euros": 3 * parcel.weight}
