"""Which rule a record follows, and which span speaks for it."""

from bisect import bisect_left

from apps.connections.providers.records import Record

from .compile import CompiledMapping, Predicate, Rule
from .reading import Reading
from .spans import SpanTree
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
        return rule if not rule.authority or _find_speaker(rule, reading) else None
    elif not mapping.excludes_unmatched:
        reading.hold("no_matching_rule")
    elif not tree.roots and any(_lacks_only_a_root(rule, record, tree) for rule in mapping.rules):
        _lack_root(reading)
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
    if rule.turn_layout != "span":
        return bool(rule.messages and rule.messages.get(span))
    return not any(type(rule.fields[name].read(span)[0]) is Fault for name in ("input", "output"))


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
