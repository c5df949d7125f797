import pytest

from apps.llm.client import ask
from apps.llm.errors import ContradictoryReply
from apps.llm.services import model_for, point_at, settings_of
from apps.llm.values import Kind
from tests.standins.model import ModelStandIn

KEY = "secret-key-0123456789"
SCHEMA = {
    "type": "object",
    "properties": {"is_success": {"type": "boolean"}, "reason": {"type": "string"}},
    "required": ["is_success", "reason"],
    "additionalProperties": False,
}
PASSED = {"is_success": True, "reason": ""}
FAILED = {"is_success": False, "reason": "No refund."}


@pytest.fixture
def server(allow):
    with ModelStandIn(lambda call: FAILED, key=KEY) as stand_in:
        yield allow(stand_in)


@pytest.fixture(params=[Kind.COMPATIBLE, Kind.ANTHROPIC])
def either_api(request, project, server):
    return use(project, server, kind=request.param)


def use(project, server, *, key=KEY, **fields):
    chosen = settings_of(project)
    for name, value in {"name": server.name, **fields}.items():
        setattr(chosen, name, value)
    point_at(chosen, base_url=server.base_url, key=key)
    chosen.save()
    return server


def check(answer):
    if not isinstance(answer.get("is_success"), bool):
        raise ValueError("is_success must be true or false.")
    if answer["is_success"] and answer["reason"]:
        raise ContradictoryReply("A success has no reason for failing.")
    return answer


def judge(project, user="Where is my refund?", purpose="success"):
    return ask(model_for(project), project, system="Judge.", user=user, schema=SCHEMA, validate=check, purpose=purpose)
