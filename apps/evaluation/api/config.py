"""The evaluation settings in the shape of Reflexio's configuration."""

from collections.abc import Mapping
from typing import Any

from rest_framework import serializers
from rest_framework.request import Request
from rest_framework.response import Response

from apps.core.serializers import (
    StrictBooleanField,
    StrictCharField,
    StrictChoiceField,
    StrictFloatField,
    StrictIntegerField,
    StrictListField,
    validated,
)
from apps.core.wire import WireSerializer, WireView
from apps.evaluation.api.answers import ConfigSavedSerializer
from apps.evaluation.api.base import documented
from apps.evaluation.api.requests import MAX_COUNT, MAX_SOURCES, WordsField, name_field
from apps.evaluation.configuration import settings_of, update_settings
from apps.evaluation.judges.asking import SHADOW_PROMPT_VERSIONS
from apps.evaluation.models import EvaluationSettings
from apps.projects.api import project_of

MAX_PROMPT_LENGTH = 50_000
MAX_TOOLS = 500
MAX_CONCURRENCY = 256

# Reflexio's client sends these with every configuration. They are dropped, since some hold secrets.
WITHOUT_EFFECT = frozenset(
    """storage_config storage_config_test profile_extractor_config user_playbook_extractor_config extraction_preset
    window_size stride_size extraction_idle_timeout_seconds api_key_config llm_config retrieval_experiment_config
    retrieval_experiment_history retrieval_floor playbook_optimizer_config lineage_gc expiry_reclamation
    governance_retention pending_tool_call_config skip_should_run_check enable_document_expansion
    shadow_mode_enabled""".split()  # noqa: SIM905
)

_SHARED = {
    "agent_context_prompt": "agent_description",
    "tool_can_use": "tools",
    "eval_sample_n_per_stratum": "sample_per_stratum",
    "eval_concurrency_limit": "concurrency_limit",
    "shadow_comparison_judge_prompt_version": "shadow_prompt_version",
}
_OUR_OWN = {"holdout_sources": "holdout_sources", "shadow_both_orders": "shadow_both_orders"}
_SUCCESS = {
    "success_definition_prompt": "success_definition",
    "tagging_definition_prompt": "tagging_definition",
    "request_sources_enabled": "sources_enabled",
    "sampling_rate": "sampling_rate",
    "evaluation_only_sampling_rate": "evaluation_only_sampling_rate",
    "retrieved_learning_sampling_rate": "learning_sampling_rate",
}
_OPTIONAL: dict[str, Any] = {"required": False, "allow_null": True}


class ToolSerializer(WireSerializer):
    tool_name = WordsField()
    tool_description = WordsField(max_length=10_000)


class AgentSuccessConfigSerializer(WireSerializer):
    evaluation_name = StrictCharField(help_text="Always agent_success.", **_OPTIONAL)
    success_definition_prompt = WordsField(max_length=MAX_PROMPT_LENGTH)
    tagging_definition_prompt = StrictCharField(max_length=MAX_PROMPT_LENGTH, **_OPTIONAL)
    request_sources_enabled = StrictListField(child=name_field(), max_length=MAX_SOURCES, **_OPTIONAL)
    sampling_rate = StrictFloatField(min_value=0, max_value=1, required=False)
    evaluation_only_sampling_rate = StrictFloatField(min_value=0, max_value=1, **_OPTIONAL)
    retrieved_learning_sampling_rate = StrictFloatField(min_value=0, max_value=1, **_OPTIONAL)


class ConfigSerializer(WireSerializer):
    storage_config = serializers.JSONField(help_text="Has no effect, and is always read as null.", **_OPTIONAL)
    agent_context_prompt = StrictCharField(max_length=MAX_PROMPT_LENGTH, **_OPTIONAL)
    tool_can_use = StrictListField(child=ToolSerializer(), max_length=MAX_TOOLS, **_OPTIONAL)
    agent_success_config = AgentSuccessConfigSerializer(help_text="Null stops automatic judging.", **_OPTIONAL)
    eval_sample_n_per_stratum = StrictIntegerField(min_value=1, max_value=MAX_COUNT, required=False)
    eval_concurrency_limit = StrictIntegerField(min_value=1, max_value=MAX_CONCURRENCY, required=False)
    shadow_comparison_judge_prompt_version = StrictChoiceField(SHADOW_PROMPT_VERSIONS, required=False)
    holdout_sources = StrictListField(child=name_field(), max_length=MAX_SOURCES, required=False)
    shadow_both_orders = StrictBooleanField(required=False)

    def to_internal_value(self, data: Any) -> Any:
        if isinstance(data, Mapping) and (unknown := data.keys() - self.fields.keys() - WITHOUT_EFFECT):
            raise serializers.ValidationError({key: ["Unknown setting."] for key in sorted(unknown)}, "extra_forbidden")
        return super().to_internal_value(data)


class GetConfigView(WireView):
    @documented("get_config", ConfigSerializer)
    def get(self, request: Request) -> Response:
        settings = settings_of(project_of(request).pk)

        def read(names: dict[str, str]) -> dict[str, Any]:
            return {
                key: None if (value := getattr(settings, name)) in ("", []) else value for key, name in names.items()
            }

        success = {"evaluation_name": "agent_success", **read(_SUCCESS)} if settings.enabled else None
        own = {key: getattr(settings, name) for key, name in _OUR_OWN.items()}
        return Response({"storage_config": None, **read(_SHARED), "agent_success_config": success, **own})


class SetConfigView(WireView):
    @documented("set_config", ConfigSavedSerializer, body=ConfigSerializer)
    def post(self, request: Request) -> Response:
        """Replace the settings. What is left out returns to its default, except for the two that Reflexio lacks."""
        defaults: dict[str, Any] = {**dict.fromkeys(_SHARED), "agent_success_config": {}}
        return _save(request, defaults | validated(ConfigSerializer, request.data))


class UpdateConfigView(WireView):
    @documented("update_config", ConfigSavedSerializer, body=ConfigSerializer)
    def post(self, request: Request) -> Response:
        """Change the top-level keys that are sent. `agent_success_config` is replaced whole."""
        return _save(request, validated(ConfigSerializer, request.data))


def _save(request: Request, config: dict[str, Any]) -> Response:
    given = {name: config[key] for key, name in (_SHARED | _OUR_OWN).items() if key in config}
    if "agent_success_config" in config:
        given["enabled"] = (success := config["agent_success_config"]) is not None
        if success is not None:
            given |= {name: success.get(key) for key, name in _SUCCESS.items()}
    defaults = EvaluationSettings()
    changes = {name: getattr(defaults, name) if value is None else value for name, value in given.items()}
    update_settings(project_of(request).pk, **changes)
    message = "Saved."
    if isinstance(body := request.data, dict) and (body.get("llm_config") or body.get("api_key_config")):
        message += " llm_config and api_key_config have no effect: choose the model in the judge settings."
    return Response({"success": True, "msg": message})
