from django.urls import include, path

from apps.evaluation.api import config, figure_views, judging_views

urlpatterns = [
    path("", include("apps.evaluation.sessions.urls")),
    path("api/get_evaluation_overview", figure_views.OverviewView.as_view()),
    path("api/get_agent_success_evaluation_results", figure_views.SuccessResultsView.as_view()),
    path("api/get_retrieved_learning_evaluation_results", figure_views.LearningResultsView.as_view()),
    path("api/evaluations/results", figure_views.ReportResultsView.as_view()),
    path("api/evaluations/rules", figure_views.RulesView.as_view()),
    path("api/evaluations/shadow_comparisons/recent", figure_views.RecentComparisonsView.as_view()),
    path("api/evaluations/grade_on_demand", judging_views.GradeOnDemandView.as_view()),
    path("api/evaluations/regenerate", judging_views.RegenerateView.as_view()),
    path("api/evaluations/regenerate/<str:job_id>", judging_views.JobView.as_view()),
    path("api/evaluations/estimate", judging_views.EstimateView.as_view()),
    path("api/evaluations/retry_errors", judging_views.RetryErrorsView.as_view()),
    path("api/evaluations/judge_history", judging_views.JudgeHistoryView.as_view()),
    path("api/get_config", config.GetConfigView.as_view()),
    path("api/set_config", config.SetConfigView.as_view()),
    path("api/update_config", config.UpdateConfigView.as_view()),
]
