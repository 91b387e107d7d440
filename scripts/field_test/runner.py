"""A hostsim project with one question as its case, and the commands that run it."""

import json
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from leaderboard import OMITTED, Json, Question


@dataclass
class Setup:
    """What the server publishes, and the tables of the host's profile."""

    tools: list[Json]
    instructions: str | None = None
    host: Json = field(default_factory=dict)
    any_letter_case: bool = False


@dataclass(frozen=True)
class Project:
    folder: Path
    question: Question
    hostsim: str
    url: str

    def run(self, setup: Setup, wording: str, *arguments: str) -> Json:
        """Writes the project, and gives the JSON of one hostsim command."""
        command = [sys.executable, str(Path(__file__).with_name("server.py")), "published.json"]
        server = {"command": command, "era": "legacy", "read_only": ["*"]}
        model = {"api": "openai-chat", "base_url": self.url, "temperature": 0, "max_tokens": 300}
        project = {
            "servers": {"tools": server},
            "models": {"small": model},
            "defaults": {"model": "small"},
        }
        ask = wording.format(self.question.text)
        call = loosely if setup.any_letter_case else expected_call
        case = {"id": "case", "ask": ask, "calls": [call(self.question)]}
        published = {"tools": setup.tools, "instructions": setup.instructions}
        self.write("hostsim.toml", toml(project))
        self.write("hosts/host.toml", toml(setup.host))
        self.write("cases/case.toml", toml({"case": [case]}))
        self.write("published.json", json.dumps(published, indent=1))
        flags = ["-C", str(self.folder), "--jobs", "1", "--format", "json"]
        done = subprocess.run(
            [self.hostsim, *arguments, *flags], capture_output=True, text=True, check=False
        )
        # A spent budget exits with 3, and still gives what is known.
        if done.returncode > 1 and "--max-trials" not in done.stderr:
            raise RuntimeError(f"{self.folder}: {done.stderr}")
        output: Json = json.loads(done.stdout)
        return output

    def cell(self, setup: Setup, wording: str, *flags: str) -> Json:
        cell: Json = self.run(setup, wording, "run", "--trials", "1", *flags)["cells"][0]
        return cell

    def passes(self, setup: Setup, wording: str, *flags: str) -> bool:
        return bool(self.cell(setup, wording, *flags)["status"] == "pass")

    def write(self, path: str, text: str) -> None:
        (self.folder / path).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / path).write_text(text, encoding="utf-8")


def expected_call(question: Question) -> Json:
    """A parameter with one right value goes under `args`, and one with several under `where`."""
    args, conditions = {}, []
    for name, accepted in question.accepted.items():
        values = [value for value in accepted if value != OMITTED]
        if len(accepted) == len(values) == 1:
            args[name] = values[0]
        elif OMITTED in accepted:
            conditions.append(f"args[{inline(name)}] | default('') in {inline(accepted)}")
        else:
            conditions.append(f"args[{inline(name)}] in {inline(values)}")
    call = {"tool": question.expected_tool, "args": args}
    return call | {"where": " and ".join(conditions)} if conditions else call


def loosely(question: Question) -> Json:
    """The leaderboard itself ignores letter case."""
    conditions = [
        f"args[{inline(name)}] | default('') | lower in {inline(accepted)} | map('lower')"
        for name, accepted in question.accepted.items()
    ]
    return {"tool": question.expected_tool, "where": " and ".join(conditions) or "true"}


def toml(document: Json) -> str:
    return "".join(f"{key} = {inline(value)}\n" for key, value in document.items())


def inline(value: Any) -> str:
    if isinstance(value, dict):
        return "{ " + ", ".join(f"{inline(k)} = {inline(v)}" for k, v in value.items()) + " }"
    if isinstance(value, list):
        return "[" + ", ".join(map(inline, value)) + "]"
    return json.dumps(value, ensure_ascii=False)
