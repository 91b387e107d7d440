"""Irrelevant edits, as large as a cure and in its place, to see whether they cure the case too."""

from copy import deepcopy

from leaderboard import Json
from runner import Setup

# hostsim's own harmless changes use none of these words.
FILLERS = [
    "Maintained by the platform group since last spring, with thanks to all who sent remarks.",
    "Documentation pages are rebuilt each night, and older copies stay in the archive room.",
    "Spelling follows British usage throughout, apart from quotations and product names.",
]


def irrelevant_edits(setup: Setup, parts: list[Json]) -> list[Setup]:
    size = sum(len(part["text"]) for part in parts)
    return [with_remark(setup, parts[0], remark_of(filler, size)) for filler in FILLERS]


def remark_of(filler: str, size: int) -> str:
    text = " ".join([filler] * (size // len(filler) + 1))
    end = text.find(" ", size)
    return (text if end < 0 else text[:end]).rstrip(",.") + "."


def with_remark(setup: Setup, part: Json, remark: str) -> Setup:
    """The remark goes in the description of the part's parameter, or else of its tool."""
    edited = deepcopy(setup)
    tool = next((t for t in edited.tools if t["name"] == part["tool"]), edited.tools[0])
    steps = part["pointer"].split("/")
    name = steps[3] if steps[1:3] == ["inputSchema", "properties"] else None
    holder = tool["inputSchema"]["properties"].get(name, tool)
    holder["description"] = f"{holder.get('description', '')} {remark}".strip()
    return edited
