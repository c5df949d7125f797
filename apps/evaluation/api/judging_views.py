"""The routes that ask for judging."""

from msgspec.structs import asdict
from rest_framework.request import Request
from rest_framework.response import Response

from apps.conversations.models import Session
from apps.core.serializers import validated
from apps.core.wire import WireView
from apps.evaluation.api import answers, requests
from apps.evaluation.api.base import documented
from apps.evaluation.judging import estimates, history, jobs
from apps.evaluation.judging.on_demand import grade_now
from apps.llm.errors import ModelError
from apps.projects.api import project_of


class GradeOnDemandView(WireView):
    body = requests.GradeOnDemandRequestSerializer

    @documented("grade_on_demand", answers.GradeOnDemandResponseSerializer, body=body)
    def post(self, request: Request) -> Response:
        """Judge one session now, whatever the sampling and the quiet period say."""
        asked = validated(self.body, request.data)
        sessions = Session.objects.filter(project=project_of(request))
        found = sessions.identified_by(session_id=asked["session_id"], user_id=asked.get("user_id"))
        answer = {"session_id": asked["session_id"], "result_id": None, "cached": False}
        # Ordering in SQL would tempt the planner away from the index on the id.
        if (session := min(found, key=lambda each: (each.started_at, each.pk), default=None)) is None:
            unknown = {"skipped_reason": "NO_REQUESTS", "msg": "There is no such session in this project."}
            return Response({**answer, **unknown, "retrieved_learning_status": None})
        reviewed = grade_now(session)
        problem, reason = reviewed.problem, None
        if reviewed.verdict:
            answer |= {"result_id": reviewed.verdict.pk, "cached": not reviewed.is_fresh}
        elif problem:
            reason = (f"judge_{problem.code}" if isinstance(problem, ModelError) else problem.code).upper()
        status = reviewed.learning_status
        return Response(
            {
                **answer,
                "skipped_reason": reason,
                "retrieved_learning_status": status,
                "msg": problem and problem.message,
            }
        )


class RegenerateView(WireView):
    body = requests.RegenerateRequestSerializer

    @documented("start_regenerate", answers.RegenerateStartResponseSerializer, body=body, refusals=(409,))
    def post(self, request: Request) -> Response:
        """Judge a sample of the window's sessions again. A project runs one job at a time."""
        asked = validated(self.body, request.data)
        job = jobs.start_job(project_of(request).pk, from_ts=asked["from_ts"], to_ts=asked["to_ts"])
        return Response({"job_id": job.pk, "total": job.total_candidates})


class JobView(WireView):
    @documented("get_regenerate_status", answers.RegenerateStatusResponseSerializer, refusals=(404,))
    def get(self, request: Request, job_id: str) -> Response:
        job = jobs.find_job(project_of(request).pk, job_id)
        fields = ("status", "started_at", "finished_at", "total_candidates", "sampled_count", "concurrency_limit")
        stored = {name: getattr(job, name) for name in fields}
        return Response({"job_id": job.pk, "total": job.total_candidates, **stored, **jobs.progress_of(job)._asdict()})

    @documented("cancel_regenerate", answers.RegenerateCancelResponseSerializer, refusals=(404,))
    def delete(self, request: Request, job_id: str) -> Response:
        """Calls in flight finish. A job that has already ended keeps its status."""
        jobs.cancel_job(jobs.find_job(project_of(request).pk, job_id))
        return Response({"status": "cancelled"})


class EstimateView(WireView):
    query = requests.EstimateQuerySerializer

    @documented("estimate_judging", answers.CostEstimateSerializer, query=query)
    def get(self, request: Request) -> Response:
        """What it would take to judge the backlog, to judge the history again, or to regenerate a window."""
        asked, project_id = validated(self.query, request.query_params.dict()), project_of(request).pk
        match asked["of"]:
            case "regenerate":
                sample = jobs.draw_sample(project_id, from_ts=asked["from_ts"], to_ts=asked["to_ts"])
                estimate = estimates.estimate_job(project_id, sample)
            case "history":
                estimate = estimates.estimate_history(project_id)
            case _:
                estimate = estimates.estimate_backlog(project_id)
        return Response(asdict(estimate))


class RetryErrorsView(WireView):
    @documented("retry_judge_errors", answers.QueuedSerializer)
    def post(self, request: Request) -> Response:
        """Queue again everything on which the judge gave up."""
        return Response({"sessions": history.retry_errors(project_of(request).pk)})


class JudgeHistoryView(WireView):
    @documented("judge_history_again", answers.QueuedSerializer)
    def post(self, request: Request) -> Response:
        """Queue every session whose verdict is from an earlier judge version."""
        return Response({"sessions": history.judge_history_again(project_of(request).pk)})
