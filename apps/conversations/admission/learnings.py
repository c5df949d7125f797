"""The learnings and scores that come with turns."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from apps.conversations.models import Learning, Message, Score, SessionLearning
from apps.conversations.turns import LearningUse
from apps.core import bulk, jsontext
from apps.core.hashing import hash64

_USE = ("session_id", "learning_id", "cited")


def catalogue(project_id: int, uses: Iterable[LearningUse]) -> dict[tuple[str, str], int]:
    """The row id of each learning by kind and id. A title or text seen in a trace fills a gap and replaces nothing."""
    seen: dict[tuple[str, str], tuple[str, str]] = {}
    for use in dict.fromkeys(uses):
        title, text = seen.get((use.kind, use.learning_id), ("", ""))
        seen[use.kind, use.learning_id] = (title or use.title, text or use.text)
    identity = ("project_id", "kind", "id_hash")
    keys = {key: (project_id, key[0], hash64(key[1])) for key in seen}
    stored = bulk.lookup(Learning, ("id", "kind", "learning_id", "title", "text"), by=identity, keys=keys.values())

    ids, filled = {}, []
    for id, kind, learning_id, title, text in stored:
        ids[kind, learning_id] = id
        new_title, new_text = seen[kind, learning_id]
        if (new_title and not title) or (new_text and not text):
            filled.append((title or new_title, text or new_text, id))
    bulk.update(Learning, ("title", "text"), filled)
    new = [key for key in seen if key not in ids]
    ids.update(zip(new, bulk.reserve_ids(Learning, len(new)), strict=True))
    rows = [(ids[key], *keys[key], key[1], *seen[key]) for key in new]
    bulk.insert(Learning, ("id", *identity, "learning_id", "title", "text"), rows)
    return ids


def add_uses(uses: set[bulk.Row], *, known_sessions: Collection[int]) -> None:
    known = bulk.lookup(SessionLearning, _USE, by=_USE, keys=[use for use in uses if use[0] in known_sessions])
    bulk.insert(SessionLearning, _USE, sorted(uses.difference(known)))


def recount_uses(session_ids: Collection[int]) -> None:
    if not session_ids:
        return
    SessionLearning.objects.filter(session_id__in=session_ids).delete()
    messages = bulk.lookup(Message, ("session_id", "learnings"), by=("session_id",), keys=[(id,) for id in session_ids])
    add_uses({(id, *pair) for id, pairs in messages if pairs for pair in jsontext.decode(pairs)}, known_sessions=())


def add_scores(scores: Mapping[int, Mapping[str, float]]) -> None:
    rows = [(turn_id, name, float(value)) for turn_id, named in scores.items() for name, value in named.items()]
    bulk.insert(Score, ("turn_id", "name", "value"), rows)


def replace_scores(scores: Mapping[int, Mapping[str, float]]) -> list[int]:
    """Returns the turns whose scores changed."""
    stored: defaultdict[int, dict[str, float]] = defaultdict(dict)
    keys = [(turn_id,) for turn_id in scores]
    for turn_id, name, value in bulk.lookup(Score, ("turn_id", "name", "value"), by=("turn_id",), keys=keys):
        stored[turn_id][name] = value
    changed = {turn_id: named for turn_id, named in scores.items() if named != stored[turn_id]}
    if changed:
        Score.objects.filter(turn_id__in=changed).delete()
        add_scores(changed)
    return list(changed)
