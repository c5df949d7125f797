from django.urls import path

from apps.portal.insights import views

urlpatterns = [
    path("p/<slug:project>/what-moved", views.what_moved, name="what-moved"),
    path("p/<slug:project>/themes", views.themes, name="themes"),
]
