from django.urls import path

from apps.core.api import UploadParser
from apps.imports import otlp
from apps.imports.api import held, lifecycle, setup
from apps.projects.routes import data_source_route

urlpatterns = [
    data_source_route("", get=setup.inspect_sources),
    data_source_route("/setup-context", get=setup.setup_context),
    data_source_route("/connections/<id:id>", delete=setup.delete_connection),
    data_source_route("/connections/<id:id>/credentials", put=setup.rotate_credentials),
    data_source_route("/connections/<id:id>/stream", put=setup.choose_traffic),
    data_source_route("/streams/<id:id>/files", post=lifecycle.upload_file, parser_classes=[UploadParser]),
    data_source_route("/streams/<id:id>/history-draft", put=lifecycle.save_history_draft),
    data_source_route("/streams/<id:id>/activate", post=lifecycle.activate_source),
    data_source_route("/streams/<id:id>/status", get=lifecycle.get_status),
    data_source_route("/streams/<id:id>/operations", post=lifecycle.operate_source),
    data_source_route("/streams/<id:id>/backfill-limit", put=lifecycle.set_backfill_limit),
    data_source_route("/streams/<id:id>/traffic-filters", put=lifecycle.change_filters),
    data_source_route("/streams/<id:id>/active-mapping", put=lifecycle.set_active_mapping),
    data_source_route("/streams/<id:id>/held", get=held.list_held),
    data_source_route("/streams/<id:id>/held/<id:record_id>", get=held.get_held),
    data_source_route("/streams/<id:id>/retry-preview", post=held.preview_retry),
    data_source_route("/streams/<id:id>/retry", post=held.retry_held),
    data_source_route("/streams/<id:id>/retry-all", post=held.retry_all_held),
    data_source_route("/streams/<id:id>/reimport", post=held.reimport),
    path("otlp/<id:id>/v1/traces", otlp.receive_traces),
]
