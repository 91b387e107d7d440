"""Real tools, questions and right calls, from the Berkeley Function Calling Leaderboard.

The data is Apache-2.0, and comes with the `bfcl-eval` wheel. It is never copied into this project.
"""

import json
import random
import subprocess
import sys
import zipfile
from dataclasses import dataclass
from itertools import zip_longest
from pathlib import Path
from typing import Any

VERSION = "2026.3.23"
SETS = ("live_simple", "live_multiple")
# A small model on a CPU is slow on long prompts.
LONGEST_QUESTION = 250
OMITTED = ""
JSON_TYPES = {"dict": "object", "float": "number", "tuple": "array"}

Json = dict[str, Any]


@dataclass(frozen=True)
class Question:
    id: str
    text: str
    tools: list[Json]
    size: int
    expected_tool: str
    # The values that count as right for each parameter, with OMITTED if it may be left out.
    accepted: dict[str, list[Any]]


def fetch(folder: Path, sets: list[str]) -> list[Question]:
    wheel = folder / f"bfcl_eval-{VERSION}-py3-none-any.whl"
    if not wheel.exists():
        download = ["download", "--quiet", "--no-deps", "--dest", str(folder)]
        subprocess.run(
            [sys.executable, "-m", "pip", *download, f"bfcl-eval=={VERSION}"], check=True
        )
    with zipfile.ZipFile(wheel) as archive:

        def rows(path: str) -> list[Json]:
            return [json.loads(row) for row in archive.read(f"bfcl_eval/data/{path}").splitlines()]

        questions = []
        for name in sets:
            answers = {row["id"]: row for row in rows(f"possible_answer/BFCL_v4_{name}.json")}
            asked = rows(f"BFCL_v4_{name}.json")
            questions += [usable(row, answers[row["id"]]) for row in asked if row["id"] in answers]
    return [question for question in questions if question]


def usable(row: Json, answer: Json) -> Question | None:
    """One short question, whose right call takes only plain values."""
    messages = row["question"][0]
    [(tool, accepted)] = answer["ground_truth"][0].items()
    text = messages[0]["content"]
    plain = all(
        values and all(isinstance(value, str | int | float) for value in values)
        for values in accepted.values()
    )
    short = len(text) < LONGEST_QUESTION
    # A case's strings are templates.
    literal = "{" not in text + json.dumps(list(accepted.values()))
    if len(messages) > 1 or not (plain and short and literal):
        return None
    tools = [
        {
            "name": function["name"],
            "description": function["description"],
            "inputSchema": json_schema(function["parameters"]),
        }
        for function in row["function"]
    ]
    return Question(row["id"], text, tools, len(json.dumps(row["function"])), tool, accepted)


def json_schema(schema: Json) -> Json:
    """The leaderboard names its types as Python does."""
    converted = dict(schema, type=JSON_TYPES.get(schema["type"], schema["type"]))
    if converted["type"] == "any":
        del converted["type"]
    if "properties" in schema:
        converted["properties"] = {k: json_schema(v) for k, v in schema["properties"].items()}
    if "items" in schema:
        converted["items"] = json_schema(schema["items"])
    return converted


def sample(questions: list[Question], seed: int, tuning: bool) -> list[Question]:
    """A quarter of the tools are for tuning. Each tool has a turn before any has a second."""
    by_tool: dict[str, list[Question]] = {}
    for question in random.Random(seed).sample(questions, len(questions)):
        by_tool.setdefault(question.expected_tool, []).append(question)
    groups = random.Random(seed).sample(list(by_tool.values()), len(by_tool))
    quarter = len(groups) // 4
    turns = zip_longest(*(groups[:quarter] if tuning else groups[quarter:]))
    return [question for turn in turns for question in turn if question]
