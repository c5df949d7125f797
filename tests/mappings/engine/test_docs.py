import json
import re

import pytest

from apps.mappings.engine.layouts import LAYOUTS
from apps.mappings.engine.values import FINISHED_WORDS
from apps.mappings.language import expand_definition
from tests.mappings.engine.helpers import IDS, REPOSITORY, conversations, mapping, run, span


def blocks(text):
    return re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_guides_example_gives_the_conversation_that_it_shows(layout):
    guide = (REPOSITORY / "docs/conversation-formats.md").read_text()
    rule, lines, shown = blocks(guide.partition(f"\n## {layout}\n")[2])[:3]
    rows = map(json.loads, lines.splitlines())
    records = [span(f"r{n}", at=n, **row | {"metadata": IDS | row.get("metadata", {})}) for n, row in enumerate(rows)]

    (conversation,) = conversations(run(mapping(json.loads(rule)), records)).values()

    assert json.loads(rule)["turn_layout"] == layout
    assert [f"{role}: {text}" for role, text in conversation] == shown.splitlines()


def test_the_references_examples_are_valid_and_it_lists_the_finished_statuses():
    reference = (REPOSITORY / "docs/mapping.md").read_text()
    definition, related = map(json.loads, blocks(reference))

    assert expand_definition(definition | {"rules": [definition["rules"][0] | related]})["rules"][0]["related_sources"]
    assert [word for word in FINISHED_WORDS if f"`{word}`" not in reference] == []
