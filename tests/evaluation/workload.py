"""Loads sessions in the shape of the overview oracle's input."""

from apps.conversations.admission import admit
from apps.conversations.models import Message
from apps.conversations.turns import LearningUse
from apps.evaluation.outcomes.scripted import ScriptedComparison, script_comparisons
from tests.evaluation.data import turn


def load_turns(project, sessions):
    turns = [
        turn(
            session["session_id"],
            each["created_at"],
            each["input"],
            each["output"],
            user=session["user_id"],
            origin=each["turn_id"],
            source=each["source"],
            agent_version=session["agent_version"],
            learnings=tuple(LearningUse(c["kind"], c["learning_id"], True, c["title"]) for c in each["citations"]),
        )
        for session in sessions
        for each in session["turns"]
    ]
    admit(project.pk, turns)
    verdicts = [
        (each["turn_id"], v) for session in sessions for each in session["turns"] for v in each["shadow_verdicts"]
    ]
    origins = {origin for origin, _ in verdicts}
    replies = Message.objects.filter(turn__project=project, turn__origin__in=origins, role="Agent")
    reply_of = dict(replies.values_list("turn__origin", "pk"))
    for version in {verdict["judge_prompt_version"] for _, verdict in verdicts}:
        own = [_comparison(reply_of[origin], v) for origin, v in verdicts if v["judge_prompt_version"] == version]
        script_comparisons(project.pk, own, prompt_version=version)


def reported_results(sessions):
    return [
        {
            **{name: session[name] for name in ("user_id", "session_id", "agent_version")},
            **(evaluation := session["evaluation"]),
            "number_of_correction_per_session": evaluation["corrections"],
            "user_turns_to_resolution": evaluation["turns_to_resolution"],
        }
        for session in sessions
        if session["evaluation"]
    ]


def _comparison(message_id, verdict):
    first, better = verdict["regular_is_request_1"], verdict["better_request"]
    side = 0 if better == "tie" else 1 if (better == "1") == first else -1
    return ScriptedComparison(message_id, side * (1 + verdict["is_significantly_better"]), regular_first=first)
