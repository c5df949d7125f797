"""One request's view of an edit in progress."""

from collections.abc import Mapping
from copy import deepcopy
from dataclasses import asdict, dataclass, field
from functools import cached_property
from typing import Any

from django.core import signing
from django.core.exceptions import BadRequest

from apps.imports.models import Source
from apps.mappings.engine.propose import propose
from apps.mappings.language import expand_definition
from apps.mappings.services import Definition, draft_mapping
from apps.portal.editor import drafts
from apps.portal.editor.differences import Change, surviving_reasons
from apps.portal.editor.drafts import Checked, Draft
from apps.portal.editor.examples import Examples, find_sample


@dataclass
class State:
    """What the form carries beside its controls. It is signed, so its shape can be trusted."""

    base: int
    """The revision that the edits started from."""

    draft: Draft
    valid: Definition
    """The last definition that was valid, which is previewed while the draft is not."""

    explained: Definition
    reasons: dict[str, str]
    warnings: list[str]
    """These three are the latest proposal or suggestion."""

    undo: Draft | None = None
    rule: int = 0
    tab: str = "rules"


@dataclass
class Notice:
    tone: str
    text: str
    tables: dict[str, list[Change]] = field(default_factory=dict)


class Workbench:
    def __init__(self, source: Source, state: State, inputs: Mapping[str, Any]) -> None:
        self.source, self.state = source, state
        self.reason = inputs.get("reason", "").replace("\0", "")[:60]
        self.json_text: str | None = None
        """What was typed on the JSON tab, for as long as it is not a valid definition."""

        self.notice: Notice | None = None
        self.dialog: dict[str, Any] | None = None
        self.news = self.focus = ""
        self.redraws_settings = False
        self.drawn = inputs.get("drawn", "")
        sample = find_sample(source, inputs.get("sample", "")[:18], reason=self.reason)
        if inputs.get("sample") not in (None, str(sample.pk)):
            self.notice = Notice("", "The sample was no longer there, so a new one is used. Your edits are kept.")
        position = {key: inputs.get(key, "") for key in ("example", "span")}
        self.examples = Examples(sample, state.valid, group=inputs.get("group", self.reason), **position)
        self.checked = Checked(state.valid, [])

    @classmethod
    def open(cls, source: Source, *, reason: str) -> Workbench:
        saved = draft_mapping(source.stream)
        definition = saved.definition
        state = State(
            saved.revision, drafts.to_draft(definition), definition, definition, saved.rule_evidence, saved.warnings
        )
        bench = cls(source, state, {"reason": reason})
        if not saved.revision and bench.examples.records:
            bench.propose()
            state.undo = None
        bench.follow_example()
        return bench

    @classmethod
    def resume(cls, source: Source, posted: Mapping[str, Any]) -> Workbench:
        try:
            state = State(**signing.loads(posted.get("state", ""), salt=_salt(source)))
        except signing.BadSignature:
            raise BadRequest("The form's state is not one that this editor gave out.") from None
        bench = cls(source, state, posted)
        text = drafts.unix_lines(posted.get("json", ""))
        if "json" in posted and text != drafts.as_json(state.draft):
            bench.checked = drafts.check_json(text)
            if definition := bench.checked.definition:
                state.draft = drafts.to_draft(definition)
                bench.recheck()
            else:
                bench.json_text = text
        else:
            drafts.apply_form(state.draft, posted)
            bench.recheck()
        return bench

    @property
    def signed_state(self) -> str:
        return signing.dumps(asdict(self.state), salt=_salt(self.source), compress=True)

    @property
    def rule(self) -> dict[str, Any]:
        return self.state.draft["rules"][self.state.rule]

    @cached_property
    def base(self) -> Definition:
        saved = self.source.stream.mappings.filter(revision=self.state.base).values_list("definition", flat=True)
        return saved.first() or expand_definition({})

    @property
    def reasons(self) -> dict[str, str]:
        return surviving_reasons(self.state.reasons, self.state.explained, self.state.valid)

    @property
    def warnings(self) -> list[str]:
        return self.state.warnings if self.state.valid == self.state.explained else []

    def recheck(self) -> None:
        state = self.state
        state.rule = min(state.rule, len(state.draft["rules"]) - 1)
        self.checked, self.json_text = drafts.check(state.draft), None
        state.valid = self.checked.definition or state.valid
        self.examples.use(state.valid)

    def change(self, draft: Draft, news: str) -> None:
        self.state.undo, self.state.draft = self.state.draft, draft
        self.news, self.redraws_settings = news, True
        self.recheck()

    def copy(self) -> Draft:
        return deepcopy(self.state.draft)

    def adopt(self, definition: Definition, reasons: dict[str, str], warnings: list[str], news: str) -> None:
        self.change(drafts.to_draft(definition), news)
        self.state.explained, self.state.reasons, self.state.warnings = definition, reasons, warnings
        self.examples.show(group="")
        self.follow_example()

    def propose(self) -> None:
        proposal = propose(self.examples.records, self.examples.traces)
        definition = expand_definition({**proposal.definition, "evaluation_only": self.state.valid["evaluation_only"]})
        self.adopt(definition, proposal.rule_evidence, proposal.warnings, "Proposed from the sample.")

    def follow_example(self) -> None:
        """Put the example's rule in the form, since that is the one that a click on its values should change."""
        turn = self.examples.turn
        names = [rule["name"] for rule in self.state.draft["rules"]]
        if turn and turn["rule_name"] in names and turn["rule_name"] != self.rule["name"]:
            self.state.rule, self.redraws_settings = names.index(turn["rule_name"]), True


def _salt(source: Source) -> str:
    return f"mapping-editor:{source.pk}"
