from apps.connections import api
from apps.projects.routes import data_source_route

urlpatterns = [
    data_source_route("/connections", post=api.create_connection),
    data_source_route("/connections/<id:id>/projects", get=api.discover_projects),
]
