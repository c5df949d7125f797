"""Saving the form, and putting what was saved to use."""

from django.db import transaction

from apps.core.errors import InvalidInput, StaleRevision, TurnlightError
from apps.imports.lifecycle import set_active_mapping
from apps.imports.mapping.replays import start_replay
from apps.imports.models import Replay
from apps.mappings.models import MappingRevision
from apps.mappings.services import Definition, draft_mapping, save_mapping, validate_mapping
from apps.portal.editor.differences import changes, merge
from apps.portal.editor.drafts import to_draft
from apps.portal.editor.workbench import Notice, Workbench

_OUTCOMES = {
    "validate": "",
    "use": " The source uses it from now on.",
    Replay.Kind.RETRY.value: " The source uses it, and its held records are being retried.",
    Replay.Kind.REIMPORT.value: " The source uses it, and its records are being imported again.",
}


def save(bench: Workbench, then: str) -> str | None:
    """What to tell the user on the source's page, or None if the editor has something to say instead."""
    if then not in _OUTCOMES:
        raise InvalidInput("That is not a way to save.")
    if not bench.checked.definition:
        raise InvalidInput("Nothing was saved. Correct what is marked first.")
    if not (saved := _save(bench, bench.checked.definition)):
        return None
    bench.state.base, bench.base, bench.redraws_settings = saved.revision, saved.definition, True
    try:
        _put_to_use(bench, saved.revision, then)
    except TurnlightError as error:
        bench.notice = Notice("held", f"Saved as revision {saved.revision}, but not put to use. {error.message}")
        return None
    return f"The mapping is saved as revision {saved.revision}.{_OUTCOMES[then]}"


def _save(bench: Workbench, definition: Definition) -> MappingRevision | None:
    stream = bench.source.stream
    latest = draft_mapping(stream)
    if latest.revision and latest.definition == definition:
        return latest
    if latest.definition != bench.base:
        _take_in(bench, definition, latest)
        return None
    notes = {"rule_evidence": bench.reasons, "warnings": bench.warnings}
    examples = [turn["id"] for turn in bench.examples.members("ready")[:5]]
    try:
        return save_mapping(
            stream, expected_revision=latest.revision, definition=definition, example_ids=examples, **notes
        )
    except StaleRevision:
        return _save(bench, definition)


def _take_in(bench: Workbench, mine: Definition, theirs: MappingRevision) -> None:
    merged, overlaps = merge(bench.base, mine, theirs.definition)
    tables = {f"What revision {theirs.revision} changed": changes(bench.base, theirs.definition)}
    if overlaps:
        tables[f"You both changed these. Yours is in the form, and theirs stays in revision {theirs.revision}"] = (
            overlaps
        )
    bench.change(to_draft(merged), "")
    # Undoing the merge and saving would drop their changes unseen.
    bench.state.base, bench.base, bench.state.undo = theirs.revision, theirs.definition, None
    bench.notice = Notice(
        "held",
        f"Nothing was saved yet: someone else saved revision {theirs.revision} while you were editing. "
        "The form now has their changes and yours. Check it, then save again.",
        tables,
    )


def _put_to_use(bench: Workbench, revision: int, then: str) -> None:
    source, examples = bench.source, bench.examples
    digest = examples.result["sample_digest"]
    validate_mapping(source.stream, expected_revision=revision, sample=examples.sample, sample_digest=digest)
    if then == "validate":
        return
    with transaction.atomic():
        source = set_active_mapping(source, revision=source.revision, mapping_revision=revision)
        if then != "use":
            start_replay(source, revision=source.revision, kind=then)
