from django.urls import path

from apps.portal.review import views

urlpatterns = [
    path("p/<slug:project>/review", views.review, name="review"),
    path("p/<slug:project>/review/queue", views.queue, name="review-queue"),
]
