from django.urls import path

from apps.portal.sessions import list_views, transcript_views

_LIST = "p/<slug:project>/sessions"
_ONE = f"{_LIST}/<id:pk>"

urlpatterns = [
    path(_LIST, list_views.sessions, name="sessions"),
    path(f"{_LIST}/count", list_views.count, name="sessions-count"),
    path(f"{_LIST}/choices", list_views.choices, name="sessions-choices"),
    path(f"{_LIST}.csv", list_views.export, {"kind": "csv"}, name="sessions-csv"),
    path(f"{_LIST}.jsonl", list_views.export, {"kind": "jsonl"}, name="sessions-jsonl"),
    path(_ONE, transcript_views.session, name="session"),
    path(f"{_ONE}/grade", transcript_views.grade, name="session-grade"),
    path(f"{_ONE}/next", transcript_views.step, {"older": True}, name="session-next"),
    path(f"{_ONE}/previous", transcript_views.step, {"older": False}, name="session-previous"),
    path(f"{_ONE}/messages/<id:message>", transcript_views.whole_message, name="session-message"),
    path(f"{_ONE}/turns/<id:turn>/trace", transcript_views.trace, name="session-trace"),
    path(f"{_ONE}/calls/<id:call>", transcript_views.judge_call, name="session-call"),
]
