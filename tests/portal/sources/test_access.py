import time

from django.db import connection
from django.test.utils import CaptureQueriesContext
from django.urls import reverse

from apps.imports.models import Source
from apps.portal.sources.urls import urlpatterns
from apps.projects.services import create_project
from apps.streams.models import InboxRecord, Stream
from tests.portal.sources.traffic import add_conversations, add_turn


def addresses(slug, *, with_id):
    stream, record = Stream.objects.get(), InboxRecord.objects.earliest("id")
    for pattern in urlpatterns:
        names = pattern.pattern.converters
        id = stream.connection_id if "/connections/" in str(pattern.pattern) else stream.pk
        values = {"project": slug, "id": id, "record_id": record.pk, "action": "pause", "kind": "file"}
        if "id" in names or not with_id:
            yield reverse(pattern.name, kwargs={name: values[name] for name in names})


def test_no_page_finds_a_source_of_another_project(running, portal, member):
    create_project(name="Mine too", owner=member)

    for url in addresses("mine-too", with_id=True):
        answers = {portal.get(url).status_code, portal.post(url, {"revision": 2}).status_code}
        assert answers - {405} == {404}, url
    assert Source.objects.get().state == "active"


def test_every_page_needs_a_member(running, portal, member, project):
    project.members.all().delete()
    for url in addresses(project.slug, with_id=False):
        assert {portal.get(url).status_code, portal.post(url).status_code} - {405} == {404}, url

    portal.logout()
    for url in addresses(project.slug, with_id=False):
        assert portal.get(url).status_code == 405 or portal.get(url).url.startswith("/login"), url


def test_a_get_changes_nothing_and_an_empty_post_is_no_fault(running, portal, project, braintrust):
    urls = list(addresses(project.slug, with_id=False))
    braintrust.requests.clear()

    with CaptureQueriesContext(connection) as queries:
        answers = [portal.get(f"{url}?reason=%00&cursor=x&record=x") for url in urls]
        answers += [portal.get(url) for url in urls] + [portal.post(url) for url in urls]

    assert {answer.status_code for answer in answers} == {200, 302, 404, 405, 422}
    assert {query["sql"].split()[0] for query in queries} == {"SELECT"}
    assert not braintrust.requests


def test_no_query_count_grows_with_the_rows(review, braintrust, visit, start, clock):
    def queries_of(page):
        with CaptureQueriesContext(connection) as queries:
            assert page.reload().status == 200
        return len(queries)

    add_conversations(braintrust, 1)
    add_turn(braintrust, "held", at=time.time() - 60, session="s", answer=None)
    small_review = review(braintrust)
    few_in_review = queries_of(small_review)
    source = small_review.press("Activate").after_work()
    pages = [visit(), source, source.follow("No agent's reply"), source.follow("No rule applies")]
    few = [queries_of(page) for page in pages]

    add_conversations(braintrust, 20, prefix="more", newest=time.time() + 100, apart=1)
    for number in range(20):
        missing = {"answer": None} if number % 2 else {"question": None}
        add_turn(braintrust, f"held-{number}", at=time.time() + 1, session="s", **missing)
    clock.shift(300)
    assert source.after_work().counts()["held"] == 21
    large_review = review(braintrust)
    assert queries_of(large_review) == few_in_review
    large_review.press("Activate").after_work()
    start("otel")

    assert [queries_of(page) for page in pages] == few
