from django.contrib.auth.views import LogoutView
from django.urls import path

from apps.projects import views

urlpatterns = [
    path("login", views.SignIn.as_view(), name="login"),
    path("logout", LogoutView.as_view(), name="logout"),
    path("setup/<str:token>", views.setup, name="setup"),
    path("projects/new", views.new_project, name="project-new"),
    path("p/<slug:project>/keys", views.api_keys, name="api-keys"),
    path("p/<slug:project>/keys/<id:pk>/revoke", views.revoke_api_key, name="api-key-revoke"),
]
