"""Copies a project's rows in SQL, each copy later than the last. On PostgreSQL this takes a superuser."""

from contextlib import contextmanager

from django.core.management.color import no_style
from django.db import connection, transaction
from django.db.models import Max

from apps.conversations.days import mark_days_dirty
from apps.conversations.models import Message, Score, Session, SessionLearning, Turn
from apps.core import bulk
from apps.core.hashing import hash64
from apps.core.times import DAY
from apps.evaluation.models import ShadowComparison, Verdict
from apps.search.models import Change, Entry
from apps.streams.models import InboxRecord

MODELS = (Session, Turn, Message, SessionLearning, Score, Verdict, ShadowComparison, InboxRecord, Entry)
_PLAIN_INDEXES = {
    "sqlite": "SELECT name, sql FROM sqlite_master WHERE type = 'index' AND sql IS NOT NULL AND tbl_name = %s",
    "postgresql": """SELECT indexname, indexdef FROM pg_indexes
        WHERE tablename = %s AND indexname NOT IN (SELECT conname FROM pg_constraint)""",
}
_HASTE = {
    "sqlite": ("PRAGMA synchronous=OFF", "PRAGMA foreign_keys=OFF", "PRAGMA cache_size=-1000000"),
    "postgresql": ("SET session_replication_role=replica", "SET maintenance_work_mem='1GB'", "SET work_mem='256MB'"),
}


def highest_ids():
    return {model: model.objects.aggregate(id=Max("pk"))["id"] or 0 for model in MODELS}


def multiply(project, floors, *, copies, seconds, changes):
    """Copies the rows above `floors`. `changes` gives SQL for some columns, in which `k` is the copy's number."""
    strides = {model: highest - floors[model] for model, highest in highest_ids().items()}
    own = {
        Turn: {"origin": "origin || 'c' || k", "origin_hash": "origin_hash / 2 + k"},
        InboxRecord: {"external_id": "external_id || 'c' || k", "trace_hash": "trace_hash / 2 + k"},
        ShadowComparison: {"day": _day(f"message_at + k * {seconds}")},
        Entry: {
            "shelf": f"'{project.pk}d' || {_day(f'dated_at + k * {seconds}')} || '_'",
            "terms": f"terms || ' s' || (session_id - {floors[Session] + 1}) || 'c' || k || '.'",
        },
    }
    with connection.cursor() as cursor:
        for statement in _HASTE[connection.vendor]:
            cursor.execute(statement)
        with transaction.atomic():
            for model in MODELS:
                values = {field.column: _moved(field, strides, seconds) for field in model._meta.concrete_fields}
                values |= own.get(model, {}) | changes.get(model, {})
                table, key = model._meta.db_table, model._meta.pk.column
                cursor.execute(f"CREATE TEMP TABLE originals AS SELECT * FROM {table} WHERE {key} > {floors[model]}")
                names, select = ", ".join(f'"{name}"' for name in values), f"SELECT {', '.join(values.values())}"
                with _without_indexes(cursor, table):
                    for k in range(1, copies):
                        rows = f"{select} FROM originals, (SELECT {k} AS k) copy ORDER BY {key}"
                        if model is Session:
                            bulk.insert(Session, list(values), _renamed(cursor.execute(rows).fetchall(), values, k))
                        else:
                            cursor.execute(f"INSERT INTO {table} ({names}) {rows}")
                cursor.execute("DROP TABLE originals")
            for statement in connection.ops.sequence_reset_sql(no_style(), MODELS):
                cursor.execute(statement)
            cursor.execute(f"DELETE FROM {Change._meta.db_table}")
            first = int(project.sessions.earliest("dated_at").dated_at)
            mark_days_dirty(project.pk, range(first, first + copies * seconds + DAY, DAY))


def _moved(field, strides, seconds):
    name, target = f'"{field.column}"', field.related_model or (field.model if field.primary_key else None)
    if target in strides:
        return f"{name} + k * {strides[target]}"
    return f"{name} + k * {seconds}" if field.column.endswith("_at") else name


def _day(moment):
    return f"CAST(floor(({moment}) / {DAY}) AS integer)"


def _renamed(rows, columns, k):
    """The hashes are made in Python, so that a copy can be found by its name."""
    places = [[list(columns).index(f"{kind}_{part}") for part in ("id", "hash")] for kind in ("session", "user")]
    rows = list(map(list, rows))
    for row in rows:
        for name, hashed in places:
            row[name] += f"c{k}"
            row[hashed] = hash64(row[name])
    return rows


@contextmanager
def _without_indexes(cursor, table):
    indexes = cursor.execute(_PLAIN_INDEXES[connection.vendor], [table]).fetchall()
    for name, _ in indexes:
        cursor.execute(f'DROP INDEX "{name}"')
    yield
    for _, definition in indexes:
        cursor.execute(definition)
