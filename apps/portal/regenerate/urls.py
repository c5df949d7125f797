from django.urls import path

from apps.portal.regenerate import views

urlpatterns = [
    path("p/<slug:project>/regenerate", views.regenerate, name="regenerate"),
    path("p/<slug:project>/regenerate/errors", views.retry_judge_errors, name="retry-judge-errors"),
    path("p/<slug:project>/regenerate/<uuid:job_id>", views.job, name="regenerate-job"),
    path("p/<slug:project>/regenerate/<uuid:job_id>/cancel", views.cancel, name="regenerate-cancel"),
]
