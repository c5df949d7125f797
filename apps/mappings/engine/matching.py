"""Which rule a record follows, and which span speaks for it."""

from bisect import bisect_left

from msgspec.structs import replace

from apps.connections.providers.records import Record
from apps.conversations.turns import AGENT

from .compile import CompiledMapping, Predicate, Rule
from .dialects import latest_first
from .reading import Reading
from .spans import SpanTree, is_model_call
from .values import Fault


def choose_rule(mapping: CompiledMapping, reading: Reading) -> Rule | None:
    """The one rule that applies. Without one, the reading says why."""
    record, tree = reading.record, reading.tree
    undecided = False
    for rule in mapping.rules:
        verdict = _matches(rule, record, tree)
        if verdict:
            reading.rules += (rule,)
        elif verdict is None:
            undecided = True
    if len(reading.rules) > 1:
        reading.hold("rule_conflict")
    elif undecided:
        _lack_root(reading)
    elif reading.rules:
        rule = reading.rules[0]
        may_have_rivals = mapping.holds_lookalikes and len(tree.spans) > 1 and is_model_call(record)
        if may_have_rivals and record["id"] in tree.once(("rivals", rule), lambda: _rivals(rule, tree)):
            reading.hold("rival_replies")
        return rule if not rule.authority or _find_speaker(rule, reading) else None
    elif "withheld" in record["native"] and any(_lacks_only_a_payload(rule, record, tree) for rule in mapping.rules):
        reading.hold("payload_withheld")
    elif not mapping.excludes_unmatched:
        reading.hold("no_matching_rule")
    elif not tree.roots and any(_lacks_only_a_root(rule, record, tree) for rule in mapping.rules):
        _lack_root(reading)
    elif mapping.holds_lookalikes and _is_lookalike(mapping, record, tree):
        reading.wait("unmatched_turn")
    else:
        reading.exclude("no_matching_rule")
    return None


def _matches(rule: Rule, span: Record, tree: SpanTree) -> bool | None:
    """None when the answer depends on a root that cannot be told."""
    verdict: bool | None = True
    for test in rule.when:
        subject = span
        if test.on_root:
            roots = tree.roots_of(span)
            if len(roots) != 1:
                verdict = None
                continue
            subject = roots[0]
        if not test.holds(subject):
            return False
    return verdict


def _lack_root(reading: Reading) -> None:
    if reading.tree.roots:
        reading.hold("root_ambiguous")
    else:
        reading.wait("root_missing" if reading.tree.complete else "trace_incomplete")


def _lacks_only_a_root(rule: Rule, span: Record, tree: SpanTree) -> bool:
    """Whether this is the top of a rootless trace and looks like a turn, so that excluding it might lose one."""
    if not all(_asks_for_root(test) or test.holds(span) for test in rule.when):
        return False
    place = tree.outline.places.get(span["id"])
    if place is not None and tree.outline.parents[place] >= 0:
        return False
    return _has_texts(rule, span)


def _lacks_only_a_payload(rule: Rule, span: Record, tree: SpanTree) -> bool:
    """Whether the span meets every condition that can be tested without what the provider withheld."""
    testable = tuple(test for test in rule.when if test.on_root or not test.pointer.is_withheld(span))
    return _matches(replace(rule, when=testable), span, tree) is not False


def _is_lookalike(mapping: CompiledMapping, span: Record, tree: SpanTree) -> bool:
    """Whether a span has a turn's texts, in a trace that would otherwise give no turn."""
    rules = mapping.rules
    if tree.once("matched", lambda: any(_matches(rule, each, tree) for each in tree.working for rule in rules)):
        return False
    return any(_has_texts(rule, span) for rule in rules)


def _rivals(rule: Rule, tree: SpanTree) -> set[str]:
    """The ids of model calls that answer the same words, or one another, without continuing a conversation."""
    calls = [span for span in tree.outline.spans if is_model_call(span) and _matches(rule, span, tree)]
    asked, answered = rule.fields["input"], rule.fields["output"]
    rivals: set[str] = set()
    latest: dict[str, tuple[str, str]] = {}
    for call in calls if len(calls) > 1 and rule.turn_layout == "span" and not rule.authority else ():
        if call["id"] in tree.scoring or type(reply := answered.read(call)[0]) is not str:
            continue
        question, pointer = asked.read(call)
        if type(question) is not str or not pointer:
            continue
        if question in latest:
            other, its_reply = latest[question]
            if not any(each.role == AGENT and each.text == its_reply for each in latest_first(pointer.get(call))):
                rivals |= {other, call["id"]}
        latest[question] = latest[reply] = call["id"], reply
    return rivals


def _has_texts(rule: Rule, span: Record) -> bool:
    if rule.turn_layout != "span":
        return bool(rule.messages and rule.messages.get(span))
    own = [field for name in ("input", "output") if (field := rule.fields[name]).scope == "current"]
    return bool(own) and not any(type(field.read(span)[0]) is Fault for field in own)


def _asks_for_root(test: Predicate) -> bool:
    return test.pointer.path == "/is_root" and test.values == {"true"}


def _find_speaker(rule: Rule, reading: Reading) -> bool:
    tree = reading.tree
    if rule.authority == "unresolved":
        reading.hold("authority_unresolved")
    elif rule.authority == "root":
        roots = tree.roots_of(reading.record)
        if len(roots) == 1:
            reading.speaker = roots[0]
        else:
            _lack_root(reading)
    else:
        matched = tree.once(rule, lambda: _places_matching(rule, tree))
        start, end = tree.outline.extent(reading.record)
        if bisect_left(matched, start) < bisect_left(matched, end):
            reading.exclude("outer_level")
    return not reading.errors


def _places_matching(rule: Rule, tree: SpanTree) -> list[int]:
    spans = enumerate(tree.outline.spans)
    return [place for place, span in spans if span["id"] not in tree.scoring and _matches(rule, span, tree)]
