from apps.projects.routes import data_source_route
from apps.streams import api

urlpatterns = [
    data_source_route("/streams/<id:id>/samples", post=api.request_sample),
    data_source_route("/samples/<id:id>", get=api.get_sample),
]
