from typing import Any

from drf_spectacular import openapi

from apps.core.wire import RefusalSerializer, WireView


class AutoSchema(openapi.AutoSchema):
    def get_operation(self, *arguments: Any) -> Any:
        """Adds the refusals that any evaluation route can give: a wrong key, a body too large, a model that fails."""
        operation = super().get_operation(*arguments)
        if operation and isinstance(self.view, WireView):
            for status in ("4XX", "5XX"):
                operation["responses"][status] = self._get_response_for_code(RefusalSerializer, status)
        return operation

    def _map_serializer_field(self, *arguments: Any, **options: Any) -> Any:
        """drf-spectacular writes "anything or null" as a `oneOf`, which null fails by matching both."""
        schema = super()._map_serializer_field(*arguments, **options)
        if schema and schema.get("oneOf") == [{}, {"type": "null"}]:
            del schema["oneOf"]
        return schema
