"""A split in plain words, which claim no more than its figures show."""

from typing import NamedTuple

from apps.evaluation.figures.statistics import Change
from apps.insights.moved.split import Certainty, Obstacle, Split, certainty
from apps.portal.formats import number, percent, signed

CERTAINTY = {
    Certainty.PROBABLY_REAL: "Probably real",
    Certainty.TOO_EARLY: "Too early to tell",
    Certainty.LITTLE_OR_NONE: "Little or none",
    Certainty.NO_CHANGE: "No change",
    Certainty.CANNOT_TELL: "Cannot tell",
}
_OBSTACLES = {
    Obstacle.NO_SHARED_SOURCES: (
        "Traffic and agent cannot be told apart",
        "The two sides have too few sources in common to compare like with like.",
    ),
    Obstacle.JUDGES_NOT_COMPARED: (
        "Judge and agent cannot be told apart",
        "The two sides were not judged in the same way, and too few sessions show how the judges differ.",
    ),
}


class Answer(NamedTuple):
    headline: str
    detail: str
    tone: str = ""
    icon: str = "clock"


def movement(before: float | None, after: float | None) -> str:
    if before == after:
        return f"Success stayed at {percent(after)}"
    return f"Success went from {percent(before)} to {percent(after)}"


def conclusion(split: Split) -> Answer:
    moved = movement(split.before.value, split.after.value)
    if split.obstacle == Obstacle.NO_VERDICTS:
        return Answer("Nothing to compare", "Both sides need sessions with a verdict.")
    if split.obstacle:
        headline, why = _OBSTACLES[split.obstacle]
        return Answer(headline, f"{moved}. {why}", "held", "alert")
    assert split.agent
    others = [(name, part) for name, part in (("traffic mix", split.mix), ("judge", split.judge)) if part]
    causes = {name: part for name, part in others if part.is_clear}
    besides = "".join(f" The {name} accounts for {_points(part)}." for name, part in causes.items())
    if split.agent.is_clear:
        detail = f"{moved}. The agent's own part, {_points(split.agent)}, is probably real.{besides}"
        if split.agent.value > 0:
            return Answer("The agent got better", detail, "good", "up")
        return Answer("The agent got worse", detail, "bad", "down")
    steady = certainty(split.agent) != Certainty.TOO_EARLY
    agent = "The agent changed little, if at all." if steady else "It is too early to tell whether the agent changed."
    if causes:
        return Answer(f"The {' and the '.join(causes)} moved the rate", f"{moved}.{besides} {agent}", "held", "alert")
    if steady:
        return Answer("The agent held steady", f"{moved}. {agent}", icon="minus")
    return Answer("Too early to tell", f"{moved}. There are too few verdicts to tell whether the agent changed.")


def judge_evidence(split: Split) -> str:
    judges = split.judges
    evidence = [f"{number(judges.paired)} sessions that two judges read"] if judges.paired else []
    if judges.overlapping:
        evidence.append(f"{number(judges.overlapping)} sessions from days on which two judges worked")
    if evidence and not split.obstacle:
        return f"Measured on {' and '.join(evidence)}."
    if judges.changed:
        return "The two sides differ in their judge versions, or in how many outcomes were reported."
    return "Both sides got their verdicts in the same way."


def _points(change: Change) -> str:
    return f"{signed(100 * change.value)} points"
