from django.urls import path
from rest_framework.parsers import MultiPartParser

from apps.imports import otlp
from apps.imports.api import held, lifecycle, setup
from apps.projects.routes import data_source_route

urlpatterns = [
    data_source_route("", get=setup.inspect_sources),
    data_source_route("/setup-context", get=setup.setup_context),
    data_source_route("/connections/<int:id>", delete=setup.delete_connection),
    data_source_route("/connections/<int:id>/credentials", put=setup.rotate_credentials),
    data_source_route("/connections/<int:id>/stream", put=setup.choose_traffic),
    data_source_route("/streams/<int:id>/files", post=lifecycle.upload_file, parser_classes=[MultiPartParser]),
    data_source_route("/streams/<int:id>/history-draft", put=lifecycle.save_history_draft),
    data_source_route("/streams/<int:id>/activate", post=lifecycle.activate_source),
    data_source_route("/streams/<int:id>/status", get=lifecycle.get_status),
    data_source_route("/streams/<int:id>/operations", post=lifecycle.operate_source),
    data_source_route("/streams/<int:id>/backfill-limit", put=lifecycle.set_backfill_limit),
    data_source_route("/streams/<int:id>/traffic-filters", put=lifecycle.change_filters),
    data_source_route("/streams/<int:id>/active-mapping", put=lifecycle.set_active_mapping),
    data_source_route("/streams/<int:id>/held", get=held.list_held),
    data_source_route("/streams/<int:id>/held/<int:record_id>", get=held.get_held),
    data_source_route("/streams/<int:id>/retry-preview", post=held.preview_retry),
    data_source_route("/streams/<int:id>/retry", post=held.retry_held),
    data_source_route("/streams/<int:id>/retry-all", post=held.retry_all_held),
    data_source_route("/streams/<int:id>/reimport", post=held.reimport),
    path("otlp/<int:id>/v1/traces", otlp.receive_traces),
]
