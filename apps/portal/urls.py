from django.urls import include, path

from apps.portal import views
from apps.portal.admin import health

urlpatterns = [
    path("", views.home, name="home"),
    path("admin/health", health, name="admin-health"),
    path("theme", views.choose_theme, name="theme"),
    path("", include("apps.portal.dashboard.urls")),
    path("", include("apps.portal.insights.urls")),
    path("", include("apps.portal.learnings.urls")),
    path("", include("apps.portal.regenerate.urls")),
    path("", include("apps.portal.review.urls")),
    path("", include("apps.portal.sources.urls")),
    path("", include("apps.portal.sessions.urls")),
    path("", include("apps.portal.editor.urls")),
    path("", include("apps.portal.judge.urls")),
    path("", include("apps.portal.alerts.urls")),
    path("", include("apps.portal.privacy.urls")),
]
