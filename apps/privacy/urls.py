from apps.privacy import api
from apps.projects.routes import api_route

urlpatterns = [
    api_route("privacy/settings", get=api.get_privacy_settings, patch=api.change_privacy_settings),
    api_route("privacy/retention/preview", get=api.preview_retention),
    api_route("privacy/erasures", get=api.list_erasures, post=api.erase),
    api_route("privacy/erasures/preview", post=api.preview_erasure),
    api_route("privacy/erasures/lift", post=api.lift_erasure),
    api_route("privacy/erasures/<id:id>", get=api.show_erasure),
]
