"""The figures of a field test."""

import json
from collections import Counter
from pathlib import Path
from statistics import median

from faults import DEFINITION, HOST
from leaderboard import Json

# hostsim's default `pass_rate`.
HOLDS = 0.8
PASSED = "passed this time"
READINGS: Json = json.loads(Path(__file__).with_name("readings.json").read_bytes())


def summary(outcomes: list[Json]) -> str:
    failing = sum(not outcome["passes"] for outcome in outcomes)
    lines = [f"{len(outcomes)} questions, of which {failing} fail as they are"]
    for group in ("natural", HOST, DEFINITION):
        if members := [outcome for outcome in outcomes if outcome["group"] == group]:
            lines += ["", f"{group}: {len(members)} cases"]
            figures = natural(members) if group == "natural" else planted(members)
            lines += [f"  {line}" for line in [*verdicts(members), *figures, cost(members)]]
    return "\n".join(lines)


def blame_of(outcome: Json) -> Json:
    passing: Json = {"verdict": PASSED, "confidence": None, "causes": [], "fixes": []}
    return outcome["cell"]["blame"] or passing


def verdicts(outcomes: list[Json]) -> list[str]:
    named = Counter(
        " ".join(filter(None, map(blame_of(outcome).get, ("verdict", "confidence", "reason"))))
        for outcome in outcomes
    )
    return [f"{count} {name}" for name, count in named.most_common()]


def natural(outcomes: list[Json]) -> list[str]:
    fixed = sum(bool(blame_of(outcome)["fixes"]) for outcome in outcomes)
    tried = [outcome["unseen"] for outcome in outcomes if "unseen" in outcome]
    held = sum(fix["after"] >= HOLDS * fix["wordings"] for fix in tried)
    total = {key: sum(fix[key] for fix in tried) for key in ("before", "after", "wordings")}
    controls = [cures for outcome in outcomes for cures in outcome.get("controls", [])]
    return [
        *agreement(outcomes),
        f"irrelevant edits that cure a confirmed case too: {sum(controls)} of {len(controls)}",
        f"with a fix: {fixed}; with a patch: {len(tried)}; holds in unseen wordings: {held}",
        "unseen wordings that pass: {before} of {wordings} before, {after} after".format(**total),
    ]


def side(blame: Json) -> str:
    """A verdict in the words of readings.json."""
    sides = {HOST: "model", DEFINITION: "definition"}
    return str(blame.get("reason") or sides.get(blame["verdict"], blame["verdict"]))


def agreement(outcomes: list[Json]) -> list[str]:
    """A model that any change can tip is that model's weakness, so `fragile` agrees with `model`."""
    readings = READINGS["readings"]
    pairs = [(readings[o["id"]], side(blame_of(o))) for o in outcomes if o["id"] in readings]
    decided = [(read, said) for read, said in pairs if said not in ("inconclusive", PASSED)]
    agreed = sum(read == said or (read, said) == ("model", "fragile") for read, said in decided)
    table = Counter(f"read as {read}, verdict {said}" for read, said in pairs)
    rows = [f"  {count} {row}" for row, count in sorted(table.items())]
    return [f"verdicts that agree with the reading: {agreed} of {len(decided)}", *rows]


def planted(outcomes: list[Json]) -> list[str]:
    right = [o for o in outcomes if blame_of(o)["verdict"] == o["group"]]
    exact = [o for o in right if [o["mark"] in cause for cause in named(o)] == [True]]
    # Another party or nobody, or the right party without the planted setting or part.
    wrong = [
        o
        for o in outcomes
        if blame_of(o).get("confidence") == "confirmed"
        and not (o in right and any(o["mark"] in cause for cause in named(o)))
    ]
    kinds = Counter(outcome["kind"] for outcome in outcomes)
    return [
        f"right party: {len(right)}; exact cause: {len(exact)}; confirmed wrongly: {len(wrong)}",
        "planted: " + ", ".join(f"{kind} {count}" for kind, count in kinds.most_common()),
    ]


def named(outcome: Json) -> list[str]:
    """Every setting and part that the verdict names, as text."""
    return [
        json.dumps(member, ensure_ascii=False)
        for cause in blame_of(outcome)["causes"]
        for member in cause["settings"] + cause.get("parts", [])
    ]


def cost(outcomes: list[Json]) -> str:
    usages = [outcome["usage"] for outcome in outcomes]
    trials = median(usage["trials"] for usage in usages)
    tokens = median(usage["input_tokens"] + usage["output_tokens"] for usage in usages)
    return f"median for a verdict: {trials:.0f} trials, {tokens:,.0f} tokens"
