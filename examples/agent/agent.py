"""A support agent on OpenAI Agents. Nothing in it knows of hostsim."""

import asyncio
import os
import sys
from pathlib import Path

from agents import Agent, Runner, SQLiteSession
from agents.mcp import MCPServerStreamableHttp

INSTRUCTIONS = """You help the support team of a shop.

Never call track_shipment."""


async def answer(question: str) -> str:
    async with MCPServerStreamableHttp({"url": os.environ["MCP_URL"]}) as server:
        agent = Agent(
            name="support",
            instructions=INSTRUCTIONS,
            model=os.environ["MODEL"],
            mcp_servers=[server],
        )
        history = SQLiteSession("support", Path.home() / "support.db")
        result = await Runner.run(agent, question, session=history)
        return str(result.final_output)


if __name__ == "__main__":
    print(asyncio.run(answer(sys.argv[1])))
