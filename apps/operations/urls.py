from django.urls import path

from apps.operations import api, views
from apps.projects.routes import api_route

urlpatterns = [
    path("metrics", views.metrics, name="metrics"),
    api_route("alerts/incidents", get=api.list_incidents),
    api_route("alerts/channels", get=api.list_channels, post=api.create_channel),
    api_route("alerts/channels/<id:id>", put=api.change_channel, delete=api.delete_channel),
    api_route("alerts/channels/<id:id>/test", post=api.test_channel),
]
