"""Measures `hostsim blame` with a real model, on tools and questions that others wrote.

    scripts/serve-model granite 8080 &
    python3 scripts/field_test --url http://127.0.0.1:8080/v1

Each question's project and outcome stay in --folder, so a run that was stopped goes on.
"""

import argparse
import json
import threading
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path

import leaderboard
from faults import DEFINITION, HOST, faults, harmless
from leaderboard import Json, Question
from runner import Project, Setup
from summary import summary

# A search that needs more counts as inconclusive.
MOST_TRIALS = 120
AS_WRITTEN = "{}"
# A planted case must pass in all of these, and then fail in all: else the truth is not known.
SCREENING = [AS_WRITTEN, "Hello. {}", "One more thing: {}"]
UNSEEN = [
    "I need a hand with something. {}",
    "Here is my request: {}",
    "Good morning! {}",
    'A colleague wrote: "{}" Please deal with it.',
    "Next item on my list. {}",
]


class FieldTest:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.folder: Path = options.folder.resolve()
        sizes = leaderboard.LENGTHS[options.length]
        questions = leaderboard.fetch(self.folder, options.set or list(leaderboard.SETS))
        questions = [q for q in questions if q.size in sizes]
        self.questions = leaderboard.sample(questions, options.seed, options.tuning)
        self.waiting = [q for q in self.questions if not self.record(q).exists()]
        self.lock = threading.Lock()

    def record(self, question: Question) -> Path:
        return self.folder / question.id / "outcome.json"

    def outcomes(self) -> list[Json]:
        records = filter(Path.exists, map(self.record, self.questions))
        return [json.loads(record.read_text(encoding="utf-8")) for record in records]

    def wanted(self) -> Counter[str]:
        half = self.options.planted // 2
        goal = Counter({"natural": self.options.natural, HOST: half, DEFINITION: half})
        return goal - Counter(outcome["group"] for outcome in self.outcomes())

    def work(self, url: str) -> None:
        while True:
            with self.lock:
                if not (self.waiting and self.wanted()):
                    return
                question = self.waiting.pop(0)
            project = Project(self.folder / question.id, question, self.options.hostsim, url)
            passes = project.passes(Setup(question.tools), AS_WRITTEN)
            outcome = self.planted(project) if passes else self.natural(project)
            outcome = {"id": question.id, "passes": passes} | (outcome or {"group": "unused"})
            with self.lock:
                project.write("outcome.json", json.dumps(outcome, indent=1))
            print(question.id, outcome["group"], flush=True)

    def natural(self, project: Project) -> Json | None:
        with self.lock:
            if not self.wanted()["natural"]:
                return None
        if project.passes(Setup(project.question.tools, any_letter_case=True), AS_WRITTEN):
            return None
        setup = Setup(project.question.tools)
        outcome: Json = {"group": "natural"} | blame(project, setup)
        fixes = outcome["cell"]["blame"]["fixes"] if outcome["cell"]["blame"] else []
        if patch := next((fix["patch"] for fix in fixes if fix.get("patch")), None):
            project.write("patches/found.toml", patch)
            outcome["unseen"] = {
                "wordings": len(UNSEEN),
                "before": sum(project.passes(setup, wording) for wording in UNSEEN),
                "after": sum(project.passes(setup, w, "--patch", "found") for w in UNSEEN),
            }
        return outcome

    def planted(self, project: Project) -> Json | None:
        with self.lock:
            wanted = self.wanted()
            used = Counter(outcome.get("kind") for outcome in self.outcomes())
        candidates = [fault for fault in faults(project.question) if wanted[fault.party]]
        clean = harmless(project.question)
        # The kinds that always work would otherwise crowd out the subtle ones.
        for fault in sorted(candidates, key=lambda f: (-wanted[f.party], used[f.kind])):
            # A definition that fails only beside the host's settings is not at fault alone.
            alone = [replace(fault.setup, host={})] if fault.party == DEFINITION else []
            if not any(project.passes(s, w) for s in [fault.setup, *alone] for w in SCREENING):
                if not all(project.passes(clean, wording) for wording in SCREENING):
                    return None
                truth = {"group": fault.party, "kind": fault.kind, "mark": fault.mark}
                return truth | blame(project, fault.setup)
        return None


def blame(project: Project, setup: Setup) -> Json:
    output = project.run(setup, AS_WRITTEN, "blame", "--max-trials", str(MOST_TRIALS))
    return {"cell": output["cells"][0], "usage": output["usage"]}


def main() -> None:
    parser = argparse.ArgumentParser(
        prog="field_test", description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    add = parser.add_argument
    add("--url", action="append", default=[], help="a Chat Completions server; repeat for more")
    add("--hostsim", default="hostsim", help="the program to measure")
    add("--folder", type=Path, default=Path("target/field-test"))
    add("--set", action="append", choices=leaderboard.SETS, help="default both")
    add("--seed", type=int, default=1)
    add("--length", choices=leaderboard.LENGTHS, default="short", help="of the definitions")
    add("--tuning", action="store_true", help="use the questions that are not held out")
    add("--natural", type=int, default=30, help="how many cases that fail as they are")
    add("--planted", type=int, default=20, help="how many with a planted fault")
    options = parser.parse_args()
    test = FieldTest(options)
    with ThreadPoolExecutor() as pool:
        list(pool.map(test.work, options.url))
    print(summary(test.outcomes()))


if __name__ == "__main__":
    main()
