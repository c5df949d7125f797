from apps.mappings import api
from apps.mappings.suggest.api import suggest_mapping
from apps.projects.routes import data_source_route

urlpatterns = [
    data_source_route("/streams/<id:id>/mapping", get=api.get_mapping, put=api.save_mapping),
    data_source_route("/streams/<id:id>/mapping/initialize", post=api.initialize_mapping),
    data_source_route("/streams/<id:id>/mapping/suggest", post=suggest_mapping),
    data_source_route("/streams/<id:id>/mapping/upgrade", post=api.upgrade_mapping),
    data_source_route("/streams/<id:id>/mapping/validate", post=api.validate_mapping),
    data_source_route("/streams/<id:id>/preview", post=api.preview_mapping),
]
