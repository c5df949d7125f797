from django.urls import path

from apps.portal.sources import listing, uploads
from apps.portal.sources.running import actions, overview, records, retries
from apps.portal.sources.wizard import connect, review, sample
from apps.streams.models import State

_BASE = "p/<slug:project>/sources"

urlpatterns = [
    path(_BASE, listing.sources, name="sources"),
    path(f"{_BASE}/new", connect.choose_kind, name="source-new"),
    path(f"{_BASE}/new/<slug:kind>", connect.connect, name="source-connect"),
    path(f"{_BASE}/connections/<id:id>/credentials", actions.credentials, name="source-credentials"),
    path(f"{_BASE}/connections/<id:id>/traffic", connect.traffic, name="source-traffic"),
    path(f"{_BASE}/connections/<id:id>/delete", actions.delete, name="source-delete"),
    path(f"{_BASE}/<id:id>", overview.source, name="source"),
    path(f"{_BASE}/<id:id>/sample", sample.sample, name="source-sample"),
    path(f"{_BASE}/<id:id>/propose", sample.propose, name="source-propose"),
    path(f"{_BASE}/<id:id>/review", review.review, name="source-review"),
    path(f"{_BASE}/<id:id>/activate", review.activate, name="source-activate"),
    path(f"{_BASE}/<id:id>/uploads", uploads.uploads, name="source-uploads"),
    path(f"{_BASE}/<id:id>/operations/<slug:action>", actions.operate, name="source-operate"),
    path(f"{_BASE}/<id:id>/limit", actions.limit, name="source-limit"),
    path(f"{_BASE}/<id:id>/filters", actions.filters, name="source-filters"),
    path(f"{_BASE}/<id:id>/active-mapping", actions.use_mapping, name="source-use-mapping"),
    path(f"{_BASE}/<id:id>/held", records.records, {"state": State.HELD}, name="source-held"),
    path(f"{_BASE}/<id:id>/excluded", records.records, {"state": State.EXCLUDED}, name="source-excluded"),
    path(f"{_BASE}/<id:id>/records/<id:record_id>", records.record, name="source-record"),
    path(f"{_BASE}/<id:id>/retry", retries.retry, name="source-retry"),
    path(f"{_BASE}/<id:id>/retry-all", retries.retry_all, name="source-retry-all"),
    path(f"{_BASE}/<id:id>/reimport", retries.reimport, name="source-reimport"),
]
