from django.urls import include, path

from apps.evaluation.api import figure_views

urlpatterns = [
    path("", include("apps.evaluation.sessions.urls")),
    path("api/get_evaluation_overview", figure_views.OverviewView.as_view()),
    path("api/get_agent_success_evaluation_results", figure_views.SuccessResultsView.as_view()),
    path("api/get_retrieved_learning_evaluation_results", figure_views.LearningResultsView.as_view()),
    path("api/evaluations/results", figure_views.ReportResultsView.as_view()),
    path("api/evaluations/rules", figure_views.RulesView.as_view()),
    path("api/evaluations/shadow_comparisons/recent", figure_views.RecentComparisonsView.as_view()),
]
