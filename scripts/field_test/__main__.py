"""Measures `hostsim blame` with a real model, on tools and questions that others wrote.

    scripts/serve-model granite 8080 &
    python3 scripts/field_test --url http://127.0.0.1:8080/v1 --planted 0 --survey
    python3 scripts/field_test --url http://127.0.0.1:8080/v1

--survey only lists the natural failures, so that each can be read and put in readings.json before
hostsim has given its verdict.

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
import shortcut
from controls import irrelevant_edits
from faults import DEFINITION, HOST, faults, harmless
from leaderboard import Json, Question
from runner import Project, Setup
from summary import READINGS, blame_of, summary

# A search that needs more counts as inconclusive.
MOST_TRIALS = 120
AS_WRITTEN = "{}"
SURVEYED = "surveyed"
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
        questions = leaderboard.fetch(self.folder, options.set or list(leaderboard.SETS))
        questions = [q for q in questions if q.size <= options.longest]
        sampled = leaderboard.sample(questions, options.seed, options.tuning)
        self.questions = [q for q in sampled if q.id not in READINGS["tuned_on"]]
        self.waiting = [q for q in self.questions if not self.record(q).exists()]
        self.surveyed = [q for q in self.questions if self.awaits_a_verdict(q)]
        self.lock = threading.Lock()

    def record(self, question: Question) -> Path:
        return self.folder / question.id / "outcome.json"

    def awaits_a_verdict(self, question: Question) -> bool:
        record = self.record(question)
        return record.exists() and json.loads(record.read_bytes())["group"] == SURVEYED

    def outcomes(self) -> list[Json]:
        records = filter(Path.exists, map(self.record, self.questions))
        return [json.loads(record.read_text(encoding="utf-8")) for record in records]

    def wanted(self) -> Counter[str]:
        half = self.options.planted // 2
        goal = Counter({"natural": self.options.natural, HOST: half, DEFINITION: half})
        groups = (outcome["group"] for outcome in self.outcomes())
        return goal - Counter("natural" if group == SURVEYED else group for group in groups)

    def next_question(self) -> Question | None:
        with self.lock:
            if self.surveyed and self.options.natural and not self.options.survey:
                return self.surveyed.pop(0)
            return self.waiting.pop(0) if self.waiting and self.wanted() else None

    def work(self, url: str) -> None:
        url = shortcut.serve(url)
        while question := self.next_question():
            project = Project(self.folder / question.id, question, self.options.hostsim, url)
            passes = False
            if self.awaits_a_verdict(question):
                outcome: Json | None = self.natural(project)
            elif passes := project.passes(Setup(question.tools), AS_WRITTEN):
                outcome = self.planted(project)
            else:
                outcome = self.failure(project)
            outcome = {"id": question.id, "passes": passes} | (outcome or {"group": "unused"})
            with self.lock:
                project.write("outcome.json", json.dumps(outcome, indent=1))
            print(question.id, outcome["group"], outcome.get("message", ""), flush=True)

    def failure(self, project: Project) -> Json | None:
        with self.lock:
            if not self.wanted()["natural"]:
                return None
        cell = project.cell(Setup(project.question.tools, any_letter_case=True), AS_WRITTEN)
        if cell["status"] == "pass":
            return None
        if self.options.survey:
            return {"group": SURVEYED, "message": cell["message"]}
        return self.natural(project)

    def natural(self, project: Project) -> Json:
        setup = Setup(project.question.tools)
        outcome: Json = {"group": "natural"} | blame(project, setup)
        found = blame_of(outcome)
        parts = [part for cause in found["causes"] for part in cause["parts"]]
        if parts and found["confidence"] == "confirmed":
            controls = irrelevant_edits(setup, parts)
            outcome["controls"] = [project.passes(control, AS_WRITTEN) for control in controls]
        fixes = found["fixes"]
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
    add("--seed", type=int, default=8)
    add("--longest", type=int, default=4000, help="the most characters of definitions")
    add("--tuning", action="store_true", help="use the questions that are not held out")
    add("--survey", action="store_true", help="list the natural failures, and blame none")
    add("--natural", type=int, default=30, help="how many cases that fail as they are")
    add("--planted", type=int, default=20, help="how many with a planted fault")
    options = parser.parse_args()
    test = FieldTest(options)
    with ThreadPoolExecutor() as pool:
        list(pool.map(test.work, options.url))
    print(summary(test.outcomes()))


if __name__ == "__main__":
    main()
