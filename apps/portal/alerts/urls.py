from django.urls import path

from apps.portal.alerts import api, views
from apps.projects.routes import api_route

_BASE = "p/<slug:project>/alerts"

urlpatterns = [
    path(_BASE, views.incidents, name="alerts"),
    path(f"{_BASE}/digest", views.digest, name="alert-digest"),
    path(f"{_BASE}/channels", views.channels, name="alert-channels"),
    path(f"{_BASE}/channels/<id:id>", views.change_channel, name="alert-channel"),
    path(f"{_BASE}/channels/<id:id>/test", views.test_channel, name="alert-channel-test"),
    path(f"{_BASE}/channels/<id:id>/remove", views.remove, name="alert-channel-remove"),
    api_route("alerts/digest", get=api.preview_digest),
]
