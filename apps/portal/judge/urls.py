from django.urls import path

from apps.portal.judge import views

urlpatterns = [
    path("p/<slug:project>/judge", views.judge_settings, name="judge-settings"),
    path("p/<slug:project>/judge/consequences", views.consequences, name="judge-consequences"),
    path("p/<slug:project>/judge/history", views.judge_again, name="judge-history"),
    path("p/<slug:project>/judge/errors", views.retry, name="judge-retry"),
]
