from django.urls import path

from apps.portal.learnings import views

urlpatterns = [
    path("p/<slug:project>/learnings", views.learnings, name="learnings"),
    path("p/<slug:project>/learnings/<id:pk>", views.learning, name="learning"),
]
