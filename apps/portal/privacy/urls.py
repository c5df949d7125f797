from django.urls import path

from apps.portal.privacy import views

_BASE = "p/<slug:project>/privacy"
_SESSION = f"{_BASE}/sessions/<id:pk>"

urlpatterns = [
    path(_BASE, views.privacy, name="privacy"),
    path(f"{_BASE}/masking", views.masking, name="privacy-masking"),
    path(f"{_BASE}/retention", views.retention, name="privacy-retention"),
    path(f"{_BASE}/erase", views.erase, name="privacy-erase"),
    path(f"{_SESSION}/erase", views.erase_from_transcript, {"whole_user": False}, name="session-erase"),
    path(f"{_SESSION}/erase-user", views.erase_from_transcript, {"whole_user": True}, name="session-erase-user"),
]
