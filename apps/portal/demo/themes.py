"""The demo's scripted failure themes."""

from apps.core.times import day_of
from apps.evaluation.figures.scope import Scope
from apps.insights.models import Theme
from apps.insights.themes.backlog import Failure, store_themes
from apps.insights.themes.question import Named
from apps.portal.demo.script import Script
from apps.projects.models import Project

OUTAGE = Named("The order service times out", "A tool does not answer, and the customer is told to come back later.")
IGNORED = Named("Answers that contradict the tool", "The tool gives the right facts, and the reply says the opposite.")
BY_TOOL = {
    "track_parcel": Named("No delivery date for a parcel", "Tracking has no scan yet, so the reply stays general."),
    "issue_refund": Named("Store credit in place of a refund", "The customer asks for money back and is given credit."),
    "change_address": Named("The wrong address is changed", "The account is updated, and the open order is not."),
    "send_sign_in_link": Named("Locked accounts stay locked", "The agent has no tool that unlocks an account."),
    **dict.fromkeys(("cancel_order", "check_warranty", "check_stock", "apply_discount"), IGNORED),
}


def script_themes(project: Project, script: Script) -> None:
    themes = {intent.reason: BY_TOOL.get(intent.tool, Named(Theme.OTHER)) for intent in script.intents}
    failures = Scope(project).find(verdict="failure").values_list("outcome", "dated_at", "outcome__failure_reason")
    chosen = {Failure(pk, day_of(at), ""): themes.get(reason or "", OUTAGE) for pk, at, reason in failures}
    store_themes(project.pk, chosen)
