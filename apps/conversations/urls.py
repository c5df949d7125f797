from django.urls import path

from apps.conversations.catalogue.views import LearningsView
from apps.conversations.publishing.views import PublishView

urlpatterns = [
    path("api/publish_interaction", PublishView.as_view()),
    path("api/learnings", LearningsView.as_view()),
]
