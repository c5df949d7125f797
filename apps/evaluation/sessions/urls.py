from django.urls import path

from apps.evaluation.sessions.api import SessionsView, SessionView

urlpatterns = [
    path("api/sessions", SessionsView.as_view()),
    path("api/sessions/<id:id>", SessionView.as_view()),
]
