"""What the labels say, in plain words."""

from dataclasses import dataclass

from apps.portal.dashboard.selection import Selection
from apps.portal.formats import number, percent
from apps.reviews.findings import Findings
from apps.reviews.pools import Pool

NOTABLE_UNREACHED = 0.1
CLOSE = 0.05
"""With the whole interval this near the verdicts' own rate, that rate is confirmed."""


@dataclass
class Correction:
    findings: Findings

    @classmethod
    def of(cls, view: Selection) -> Correction:
        return cls(Findings(Pool(view.scope, view.overview.days)))

    @property
    def name(self) -> str:
        return "Corrected success" if self.findings.corrects_verdicts else "Labelled success"

    @property
    def labels(self) -> str:
        n, scripted = self.findings.n, self.findings.scripted
        noun = "label" if n == 1 else "labels"
        if n and scripted == n:
            return f"{number(n)} scripted {noun}"
        return f"{number(n)} {noun}" + (f" ({number(scripted)} scripted)" if scripted else "")

    @property
    def headline(self) -> str:
        findings = self.findings
        success, judged = findings.success, findings.judged_success
        if findings.status == "no_labels":
            return "These verdicts have not been checked" if findings.corrects_verdicts else "No labels yet"
        if findings.status == "outdated":
            return "The labels are older than this traffic, or from other filters"
        if success is None:
            return "Too few labels so far"
        if judged is None or not findings.corrects_verdicts:
            return "From labels alone"
        if judged > success.high:
            return "The verdicts are probably too generous"
        if judged < success.low:
            return "The verdicts are probably too harsh"
        if max(judged - success.low, success.high - judged) <= CLOSE:
            return "The labels confirm the verdicts' rate"
        return "Too early to tell whether the verdicts are off"

    @property
    def detail(self) -> str:
        findings = self.findings
        unreached = f"{percent(findings.unreached, 0)} of these sessions"
        if findings.status == "no_labels":
            return "Label about 30 random sessions, in a few minutes, to get the true success rate."
        if findings.status == "outdated":
            return f"{unreached} could not have been drawn for the {self.labels}. Label some more."
        if not (success := findings.success):
            return f"{self.labels} cannot stand for these sessions yet. About 30, drawn from this range, will."
        span = f"{percent(success.low, 0)} to {percent(success.high, 0)}"
        told = f"Going by {self.labels}, the true rate is probably {span}."
        if findings.unreached < NOTABLE_UNREACHED:
            return told
        return f"{told} {unreached} came later or were filtered out, and are taken to be like the rest."
