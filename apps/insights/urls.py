from django.urls import path

from apps.insights.api import views

urlpatterns = [
    path("api/insights/what-moved", views.WhatMovedView.as_view()),
    path("api/insights/what-moved/judge-sample", views.JudgeSampleView.as_view()),
    path("api/insights/themes", views.ThemesView.as_view()),
    path("api/insights/themes/start-over", views.StartOverView.as_view()),
]
