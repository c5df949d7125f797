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
    path(f"{_BASE}/connections/<int:id>/credentials", actions.credentials, name="source-credentials"),
    path(f"{_BASE}/connections/<int:id>/traffic", connect.traffic, name="source-traffic"),
    path(f"{_BASE}/connections/<int:id>/delete", actions.delete, name="source-delete"),
    path(f"{_BASE}/<int:id>", overview.source, name="source"),
    path(f"{_BASE}/<int:id>/sample", sample.sample, name="source-sample"),
    path(f"{_BASE}/<int:id>/propose", sample.propose, name="source-propose"),
    path(f"{_BASE}/<int:id>/review", review.review, name="source-review"),
    path(f"{_BASE}/<int:id>/activate", review.activate, name="source-activate"),
    path(f"{_BASE}/<int:id>/uploads", uploads.uploads, name="source-uploads"),
    path(f"{_BASE}/<int:id>/operations/<slug:action>", actions.operate, name="source-operate"),
    path(f"{_BASE}/<int:id>/limit", actions.limit, name="source-limit"),
    path(f"{_BASE}/<int:id>/filters", actions.filters, name="source-filters"),
    path(f"{_BASE}/<int:id>/active-mapping", actions.use_mapping, name="source-use-mapping"),
    path(f"{_BASE}/<int:id>/held", records.records, {"state": State.HELD}, name="source-held"),
    path(f"{_BASE}/<int:id>/excluded", records.records, {"state": State.EXCLUDED}, name="source-excluded"),
    path(f"{_BASE}/<int:id>/records/<int:record_id>", records.record, name="source-record"),
    path(f"{_BASE}/<int:id>/retry", retries.retry, name="source-retry"),
    path(f"{_BASE}/<int:id>/retry-all", retries.retry_all, name="source-retry-all"),
    path(f"{_BASE}/<int:id>/reimport", retries.reimport, name="source-reimport"),
]
