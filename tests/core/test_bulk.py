import json

import pytest
from django.db import DataError, IntegrityError, connection, transaction

from apps.conversations.models import Learning
from apps.core import bulk
from apps.streams.models import Sample
from tests.sources import Source

COLUMNS = ("stream_revision", "window_start", "code", "message", "truncated", "buckets", "evidence")
FIXED = {"status": "queued", "example_ids": "[]", "retry_at": 0, "expires_at": 0}
TEXTS = ['a "quote", {braces} and a \\', "tab\tline\n", "NULL", "%s ? 100%", "", "naïve 🙂"]


def values(number):
    text = TEXTS[number % len(TEXTS)]
    time = number / 3 if number % 2 else None
    return number, time, text, text * 3, number % 3 == 0, json.dumps([text]), bytes([number % 256, 0, 92])


def decoded(row):
    return (*row[:5], json.loads(row[5]), row[6])


@pytest.mark.parametrize("count", [1, 2, 8, 9, 64, 139])
def test_rows_come_back_as_they_were_written_however_many_there_are(api, count):
    stream_id = int(Source(api).stream["id"])
    ids = bulk.reserve_ids(Sample, count)
    keys = [(id, stream_id) for id in ids]

    def stored():
        return sorted(map(decoded, bulk.lookup(Sample, COLUMNS, by=("id", "stream_id"), keys=keys)))

    rows = [(*key, *FIXED.values(), *values(number)) for number, key in enumerate(keys)]
    bulk.insert(Sample, ("id", "stream_id", *FIXED, *COLUMNS), rows)
    assert stored() == [decoded(values(number)) for number in range(count)]

    bulk.update(Sample, COLUMNS, [(*values(number + 1), id) for number, id in enumerate(ids)])
    assert stored() == [decoded(values(number + 1)) for number in range(count)]
    assert list(Sample.objects.values_list(*COLUMNS)) == stored()
    assert min(bulk.reserve_ids(Sample, 1)) > max(ids)


@pytest.mark.parametrize("count", [2, 100])
def test_a_refused_row_raises_djangos_own_error(project, count):
    columns = ("project_id", "kind", "id_hash", "learning_id", "title", "text")
    with pytest.raises(IntegrityError), transaction.atomic():
        bulk.insert(Learning, columns, [(project.pk, "profile", 1, "1", "", "")] * count)


@pytest.mark.skipif(connection.vendor == "sqlite", reason="SQLite's columns have no length")
def test_an_update_refuses_text_that_is_too_long_and_does_not_cut_it(project):
    ids = [Learning.objects.create(project=project, kind="profile", id_hash=number).pk for number in range(2)]
    with pytest.raises(DataError), transaction.atomic():
        bulk.update(Learning, ("kind",), [("x" * 21, id) for id in ids])
