"""What the editor's buttons do. Each takes the workbench and the text after the colon in the button's value."""

import json
from collections.abc import Callable
from itertools import groupby
from urllib.parse import urlsplit

from apps.core.errors import InvalidInput
from apps.llm.masking import mask
from apps.llm.services import model_for
from apps.mappings.engine.pointers import Pointer, opened, scalar_text
from apps.mappings.engine.values import shortened
from apps.mappings.language import VERSIONS
from apps.mappings.services import draft_mapping
from apps.mappings.suggest.question import describe
from apps.mappings.suggest.services import suggest_mapping
from apps.portal.editor import rows
from apps.portal.editor.differences import changes
from apps.portal.editor.drafts import blank_field
from apps.portal.editor.examples import Examples, handle, new_sample
from apps.portal.editor.picking import is_inside_text, uses_of
from apps.portal.editor.wording import CHOICES, FIELDS
from apps.portal.editor.workbench import Notice, Workbench

TABS = {"rules": "Rules", "json": "JSON", "history": "History"}

_SHOWN_VALUE = 300


def show_group(bench: Workbench, group: str) -> None:
    bench.examples.show(group=group)
    bench.follow_example()


def show_example(bench: Workbench, example: str) -> None:
    bench.examples.show(example=example)
    bench.follow_example()


def show_tab(bench: Workbench, tab: str) -> None:
    _require_readable(bench)
    bench.state.tab, bench.redraws_settings = tab if tab in TABS else "rules", True


def show_rule(bench: Workbench, index: str) -> None:
    show_tab(bench, "rules")
    bench.state.rule = _index(index, len(bench.state.draft["rules"]))
    own = [turn for turn in bench.examples.result["records"] if turn["rule_name"] == bench.rule["name"]]
    if own and bench.examples.turn not in own:
        first = min(own, key=lambda turn: ("held", "ready", "excluded").index(turn["disposition"]))
        bench.examples.show(group=first["disposition"], example=handle(first))


def add(bench: Workbench, key: str) -> None:
    _require_readable(bench)
    draft = bench.copy()
    index = rows.add_row(draft, key, rule=bench.rule, span=bench.examples.span)
    if key == "rules":
        bench.state.rule, bench.state.tab = index, "rules"
    bench.change(draft, "Added.")
    bench.focus = f"{key}.{index}"


def remove(bench: Workbench, key: str) -> None:
    draft = bench.copy()
    rows.remove_row(draft, key, rule=draft["rules"][bench.state.rule])
    bench.change(draft, "Removed.")
    bench.focus = f"add:{key.rpartition('.')[0]}"


def pick(bench: Workbench, path: str) -> None:
    _require_readable(bench)
    uses = uses_of(path, bench.state.draft, bench.state.rule, bench.examples)
    value = opened(Pointer(path).get(bench.examples.span))
    bench.dialog = {
        "template": "editor/_picker.html",
        "path": path,
        "value": shortened(scalar_text(value) or json.dumps(value, ensure_ascii=False), _SHOWN_VALUE),
        "groups": [(heading, list(group)) for heading, group in groupby(uses, key=lambda use: use.heading)],
    }


def use(bench: Workbench, choice: str) -> None:
    _require_readable(bench)
    key, _, path = choice.partition(":")
    draft, span = bench.copy(), bench.examples.span
    chosen = next((each for each in uses_of(path, draft, bench.state.rule, bench.examples) if each.key == key), None)
    if not (chosen and span):
        raise InvalidInput("That value is no longer on show. Choose it again.")
    if chosen.adds_rule:
        bench.state.rule = rows.add_row(draft, "rules", rule=bench.rule, span=span)
    draft["rules"][bench.state.rule] = chosen.rule
    is_quoted_list = key in ("history", "new-messages", "event") and type(Pointer(path).get(span)) is str
    # Only the latest version reads roles beyond the role map, and the reply that follows a history.
    if is_inside_text(path, span) or is_quoted_list or key == "history":
        draft["version"] = VERSIONS[-1]
    bench.change(draft, f"{chosen.label}: {path}")


def take_candidate(bench: Workbench, candidate: str) -> None:
    _require_readable(bench)
    index, name, scope, transform, path = [*candidate.split(":", 4), "", "", "", ""][:5]
    if name not in FIELDS or transform not in CHOICES["transform"]:
        raise InvalidInput("That is not a field of a rule.")
    draft, examples = bench.copy(), bench.examples
    bench.state.rule = _index(index, len(draft["rules"]))
    fields = draft["rules"][bench.state.rule]["fields"]
    fields[name] = {**blank_field(), "scope": scope, "path": path, "transform": transform}
    spans = (span for trace in examples.traces.values() for span in trace.records)
    if any(is_inside_text(path, span) and Pointer(path).get(span) is not None for span in spans):
        draft["version"] = VERSIONS[-1]
    bench.change(draft, f"{FIELDS[name]}: {path}")
    bench.focus = "result"


def use_latest_version(bench: Workbench, _: str) -> None:
    _require_readable(bench)
    bench.change(bench.copy() | {"version": VERSIONS[-1]}, f"Mapping version {VERSIONS[-1]}.")


def undo(bench: Workbench, _: str) -> None:
    _require_readable(bench)
    if bench.state.undo:
        bench.change(bench.state.undo, "Undone. Undo again to bring it back.")


def discard_json(bench: Workbench, _: str) -> None:
    bench.recheck()
    bench.redraws_settings, bench.focus = True, "json"


def restore(bench: Workbench, revision: str) -> None:
    old = bench.source.stream.mappings.filter(revision=_index(revision, 2**31)).first()
    if not old:
        raise InvalidInput("There is no such revision.")
    bench.adopt(old.definition, old.rule_evidence, old.warnings, f"Revision {old.revision} is in the form, unsaved.")


def propose(bench: Workbench, _: str) -> None:
    _require_records(bench)
    before = bench.state.valid
    bench.propose()
    _report(bench, "The proposal", before)


def ask_consent(bench: Workbench, _: str) -> None:
    _require_records(bench)
    model, examples = model_for(bench.source.project_id), bench.examples
    document = json.dumps(describe(examples.records, examples.traces, bench.state.valid), indent=1, ensure_ascii=False)
    bench.dialog = {
        "template": "editor/_consent.html",
        "model": model and model.name,
        "host": model and urlsplit(model.base_url).netloc.rpartition("@")[2],
        "digest": examples.result["sample_digest"],
        "document": mask(document) if model and model.masking else document,
        "is_masked": model and model.masking,
    }


def suggest(bench: Workbench, digest: str) -> None:
    """The digest is that of the sample to which the user consented."""
    _require_records(bench)
    stream, before = bench.source.stream, bench.state.valid
    if digest != bench.examples.result["sample_digest"]:
        raise InvalidInput("Nothing was sent, because the sample has changed since you agreed. Ask again.")
    suggestion = suggest_mapping(
        stream,
        expected_revision=draft_mapping(stream).revision,
        sample=bench.examples.sample,
        sample_digest=digest,
        consent=True,
        definition=before,
    )
    bench.adopt(suggestion.definition, suggestion.rule_evidence, [], "")
    _report(bench, f"The suggestion from {suggestion.model}", before)


def resample(bench: Workbench, _: str) -> None:
    sample = new_sample(bench.source, reason=bench.reason)
    bench.examples = Examples(sample, bench.state.valid, group=bench.reason, example="", span="")
    bench.news = "New sample."
    bench.follow_example()


ACTIONS: dict[str, Callable[[Workbench, str], None]] = {
    "group": show_group,
    "example": show_example,
    "tab": show_tab,
    "rule": show_rule,
    "add": add,
    "remove": remove,
    "pick": pick,
    "use": use,
    "candidate": take_candidate,
    "latest-version": use_latest_version,
    "undo": undo,
    "discard-json": discard_json,
    "restore": restore,
    "propose": propose,
    "consent": ask_consent,
    "suggest": suggest,
    "resample": resample,
}


def _report(bench: Workbench, subject: str, before: dict[str, object]) -> None:
    if found := changes(before, bench.state.valid):
        bench.notice = Notice("", f"{subject} is in the form, unsaved.", {"What it changed": found})
    else:
        bench.notice = Notice("", f"{subject} is the mapping that you already have.")


def _require_readable(bench: Workbench) -> None:
    if bench.json_text is not None:
        raise InvalidInput("Correct the JSON first, or discard what you typed there.")


def _require_records(bench: Workbench) -> None:
    _require_readable(bench)
    if not bench.examples.records:
        raise InvalidInput("That needs a sample with records in it.")


def _index(text: str, limit: int) -> int:
    if not (text.isascii() and text.isdigit() and len(text) < 11 and int(text) < limit):
        raise InvalidInput("That is no longer in the form.")
    return int(text)
