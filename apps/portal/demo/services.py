import time
from itertools import count
from pathlib import Path
from random import Random
from tempfile import TemporaryDirectory

from django.db import transaction

from apps.core.jsontext import encode
from apps.core.times import DAY, day_of
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import refresh_rollups
from apps.evaluation.figures.scope import Scope
from apps.imports.files import import_files
from apps.operations.watching import replay_silently
from apps.portal.demo.conversations import DAYS, HOLDOUT, Writer
from apps.portal.demo.labels import script_labels
from apps.portal.demo.marking import is_made_up
from apps.portal.demo.rows import MAPPING, rows_of, without_session
from apps.portal.demo.script import load_script
from apps.portal.demo.themes import script_themes
from apps.portal.demo.verdicts import script_verdicts
from apps.projects.models import Project
from apps.projects.services import ensure_project

SEED = 7
SESSIONS_PER_DAY = 130
HELD_RECORDS = 6
LABELS = 60


@transaction.atomic
def ensure_demo(*, per_day: int = SESSIONS_PER_DAY) -> Project:
    """The project "Demo", filled on first use. A project of that name with real traffic is left alone."""
    for number in count(1):
        project = ensure_project("Demo" if number == 1 else f"Demo {number}")
        if is_made_up(project):
            break
        if not (project.sessions.exists() or project.streams.exists()):
            _fill(project, per_day)
            break
    return project


def _fill(project: Project, per_day: int) -> None:
    # With judging off, a model that the server has is not paid to read made-up conversations.
    update_settings(
        project.pk,
        enabled=False,
        holdout_sources=[HOLDOUT],
        agent_description="The support agent of Fernway, a made-up shop for home goods.",
    )
    script, random = load_script(), Random(SEED)
    conversations = list(Writer(script, now=time.time(), per_day=per_day, seed=SEED).conversations())
    rows = [row for conversation in conversations for row in rows_of(conversation, script, random)]
    rows += [without_session(row) for row in rows[-60:] if "metadata" in row][:HELD_RECORDS]
    with TemporaryDirectory() as folder:
        path = Path(folder, "made-up-support.jsonl")
        path.write_bytes(b"\n".join(map(encode, rows)))
        import_files(project, [path], name="Made-up support chats", definition=MAPPING)
    script_verdicts(project, conversations, script, random)
    script_themes(project, script)
    refresh_rollups(project.pk)
    tomorrow = (day_of(time.time()) + 1) * DAY
    script_labels(Scope(project, tomorrow - DAYS * DAY, tomorrow), min(LABELS, per_day), random)
    replay_silently(project, days=DAYS)
