from typing import Any

from drf_spectacular import openapi

from apps.core.wire import RefusalSerializer, WireView


class AutoSchema(openapi.AutoSchema):
    def get_operation(self, *arguments: Any) -> Any:
        """Adds the refusals that any route can give: a wrong key, too much input, an outage, a model that fails."""
        if operation := super().get_operation(*arguments):
            responses = operation["responses"]
            if isinstance(self.view, WireView):
                responses["4XX"] = self._get_response_for_code(RefusalSerializer, "4XX")
            responses["5XX"] = responses["4XX"]
            responses["414"] = {"description": "The web server takes no URL of 64 KiB or more."}
        return operation

    def _map_serializer_field(self, *arguments: Any, **options: Any) -> Any:
        """drf-spectacular writes "anything or null" as a `oneOf`, which null fails by matching both."""
        schema = super()._map_serializer_field(*arguments, **options)
        if schema and schema.get("oneOf") == [{}, {"type": "null"}]:
            del schema["oneOf"]
        return schema
