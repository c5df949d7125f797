from django.urls import path

from apps.portal.dashboard import views

urlpatterns = [
    path("p/<slug:project>/", views.dashboard, name="dashboard"),
    path("p/<slug:project>/shadow-replies", views.shadow_replies, name="shadow-replies"),
]
