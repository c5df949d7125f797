from django.contrib import admin
from django.urls import include, path, re_path
from django.views.decorators.http import require_safe
from django.views.generic import RedirectView
from drf_spectacular.views import SpectacularJSONAPIView, SpectacularSwaggerSplitView

from apps.core.views import healthz, unknown_route

# Here rather than at start-up, so that workers and commands load neither the admin nor the pages behind it.
admin.autodiscover()

handler500 = "apps.core.outage_views.server_error"

urlpatterns = [
    path("healthz", healthz, name="healthz"),
    # Routes are tried in order, and an agent publishes at every turn.
    path("", include("apps.conversations.urls")),
    path("", include("apps.portal.urls")),
    path("", include("apps.privacy.urls")),
    path("", include("apps.operations.urls")),
    path("", include("apps.insights.urls")),
    path("", include("apps.reviews.urls")),
    path("", include("apps.evaluation.urls")),
    path("", include("apps.imports.urls")),
    path("", include("apps.mappings.urls")),
    path("", include("apps.streams.urls")),
    path("", include("apps.connections.urls")),
    path("", include("apps.projects.urls")),
    path("admin", RedirectView.as_view(pattern_name="admin:index")),
    path("admin/", admin.site.urls),
    path("api/schema", SpectacularJSONAPIView.as_view(), name="api-schema"),
    path("api/docs", require_safe(SpectacularSwaggerSplitView.as_view(url_name="api-schema")), name="api-docs"),
    re_path(r"^(?:api|otlp)/", unknown_route),
]
