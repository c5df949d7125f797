from apps.conversations.models import Message
from apps.core.background import run_due_work
from apps.evaluation.models import Verdict
from apps.imports.models import Source
from apps.imports.status import record_counts
from apps.portal.demo.services import HELD_RECORDS, ensure_demo
from apps.projects.services import create_project
from tests.evaluation.data import store, turn


def test_the_demo_is_imported_once_marked_as_made_up_and_costs_no_model_call(admin_client, model):
    project = ensure_demo(per_day=12)
    run_due_work()

    assert ensure_demo() == project
    assert record_counts(Source.objects.get())["held"] == HELD_RECORDS
    assert set(Verdict.objects.values_list("origin", flat=True)) == {"scripted"}
    assert project.sessions.filter(has_outcome=False).exists()
    assert not model.calls
    assert "made-up data, scripted outcomes" in admin_client.get("/p/demo/keys").text


def test_the_scripted_corrections_are_the_users_own_messages(db):
    ensure_demo(per_day=3)

    corrected = Verdict.objects.filter(corrections__gt=0)
    assert corrected
    for verdict in corrected:
        marked = Message.objects.filter(pk__in=verdict.correction_messages, session=verdict.session_id, role="User")
        assert marked.count() == verdict.corrections


def test_a_real_project_called_demo_is_left_alone(admin_client):
    real = create_project(name="Demo")
    store(real, turn("mine"))

    assert ensure_demo(per_day=2).name == "Demo 2"
    assert real.sessions.count() == 1
    assert "made-up" not in admin_client.get("/p/demo/keys").text
