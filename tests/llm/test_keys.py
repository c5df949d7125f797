import pytest
from django.db import connection

from apps.core.errors import InvalidInput
from apps.llm import errors
from apps.llm.services import model_for, point_at, projects_with_a_model, settings_of
from apps.llm.values import Kind
from tests.llm.conftest import FAILED, KEY, judge, use
from tests.standins.model import ModelStandIn


@pytest.fixture
def default(settings):
    with ModelStandIn(lambda call: FAILED) as stand_in:
        settings.TURNLIGHT_JUDGE_URL, settings.TURNLIGHT_JUDGE_MODEL = stand_in.base_url, "house"
        settings.TURNLIGHT_JUDGE_KEY = "operator-key"
        yield stand_in


def test_there_is_no_model_until_one_is_set(project, server):
    assert (model_for(project), list(projects_with_a_model())) == (None, [])

    use(project, server)

    assert (model_for(project).name, list(projects_with_a_model())) == (server.name, [project])


def test_the_operators_address_needs_no_allowance(project, default):
    judge(project)

    assert default.calls[0].headers["Authorization"] == "Bearer operator-key"


@pytest.mark.parametrize("url", ["127.0.0.1/v1", "http://[::1", "http://ana:hunter2@127.0.0.1:99999"])
def test_an_operators_unusable_address_is_a_named_error_that_does_not_quote_it(project, default, settings, url):
    settings.TURNLIGHT_JUDGE_URL = url

    with pytest.raises(errors.AddressNotAllowed, match="base URL cannot be used") as raised:
        judge(project)

    assert "hunter2" not in raised.value.message


def test_the_operators_key_never_goes_to_a_projects_address(project, default, server):
    use(project, server, key="").key = None

    judge(project)

    assert "operator-key" not in str(server.calls[0].headers)
    assert not default.requests


@pytest.mark.parametrize("kind", [Kind.COMPATIBLE, Kind.ANTHROPIC])
def test_a_projects_private_address_is_refused_even_if_it_is_the_operators(project, default, kind):
    judge(project)
    use(project, default, kind=kind, key="operator-key")

    with pytest.raises(errors.AddressNotAllowed, match="TURNLIGHT_ALLOWED_PRIVATE_HOSTS"):
        judge(project)

    assert len(default.requests) == 1


def test_the_sdks_own_environment_variables_are_never_used(project, either_api, monkeypatch):
    for name in ("API_KEY", "ADMIN_KEY", "AUTH_TOKEN", "ORG_ID", "PROJECT_ID", "WORKSPACE_ID"):
        monkeypatch.setenv(f"OPENAI_{name}", "ambient")
        monkeypatch.setenv(f"ANTHROPIC_{name}", "ambient")
    for sdk in ("OPENAI", "ANTHROPIC"):
        monkeypatch.setenv(f"{sdk}_CUSTOM_HEADERS", "X-Team: ambient\nAuthorization: Bearer ambient")
        monkeypatch.setenv(f"{sdk}_BASE_URL", f"{either_api.url}/ambient")

    judge(project)
    type(settings_of(project)).objects.update(key="")
    either_api.key = None
    judge(project)

    assert [f"{request.path} {request.headers}".count("ambient") for request in either_api.requests] == [0, 0]


def test_a_key_is_encrypted_and_left_out_of_reprs(project, server):
    use(project, server)

    with connection.cursor() as cursor:
        cursor.execute('SELECT "key" FROM llm_modelsettings')
        assert KEY not in cursor.fetchone()[0]
    assert model_for(project).key == KEY
    assert KEY not in repr(model_for(project))


def test_a_stored_key_stays_only_with_its_address(project, server):
    use(project, server)
    chosen = settings_of(project)

    point_at(chosen, base_url=f" {server.base_url}/chat/completions ", key="")
    assert (chosen.base_url, chosen.key) == (server.base_url, KEY)
    point_at(chosen, base_url=f"{server.url}/v2", key="")
    assert chosen.key == ""


def test_a_key_that_cannot_be_a_header_is_refused_without_being_quoted(project, server):
    with pytest.raises(InvalidInput, match=r"^The key has a character"):
        use(project, server, key="abc\ndef")
