"""The overview against the answers that Reflexio gave for the same sessions."""

import json
from collections import defaultdict

import pytest

from apps.core.times import DAY, to_datetime
from apps.evaluation.configuration import update_settings
from apps.evaluation.figures.rollups import refresh_rollups
from tests.evaluation.workload import load_turns, reported_results

OUR_OWN = {"result_id", "regular_vs_shadow"}


def assert_contains(ours, theirs, path=""):
    if isinstance(theirs, dict):
        for key in theirs.keys() - OUR_OWN:
            assert_contains(ours[key], theirs[key], f"{path}/{key}")
    elif isinstance(theirs, list):
        assert len(ours) == len(theirs), path
        for number, pair in enumerate(zip(ours, theirs, strict=True)):
            assert_contains(*pair, f"{path}/{number}")
    else:
        assert ours == (pytest.approx(theirs, abs=1e-9) if isinstance(theirs, float) else theirs), path


def monday_weeks(sessions, request, sources):
    weeks = defaultdict(list)
    for session in sessions:
        result = session["evaluation"]
        chosen = sources is None or session["turns"][0]["source"] in sources
        if result and chosen and request["from_ts"] <= result["created_at"] <= request["to_ts"]:
            at = result["created_at"]
            weeks[(at // DAY - to_datetime(at).weekday()) * DAY].append(result)
    means = {"regular_rate": "is_success", "avg_corrections": "corrections", "escalation_rate": "is_escalated"}
    return [
        {"ts": ts, "regular_n": len(rows), **{n: sum(r[key] for r in rows) / len(rows) for n, key in means.items()}}
        for ts, rows in sorted(weeks.items())
    ]


def with_our_differences(answer, sessions, request):
    """Weeks start on Monday, and a period without data is no change."""
    sets = answer["source_set_comparison"]["sets"]
    if request.get("bucket", "week") == "week":
        answer["hero"]["buckets"] = monday_weeks(sessions, request, None)
        for each in sets:
            each["buckets"] = monday_weeks(sessions, request, each["sources"])
    for part in (answer, *sets):
        bins = part["score_distribution"]
        comparable = any(bins["current_bins"]) and any(bins["baseline_bins"])
        for tile in part["context_tiles"].values():
            tile["has_baseline"] = comparable
            if not comparable:
                tile.update(dict.fromkeys(tile.keys() & {"delta", "delta_pp"}, 0))
    return answer


@pytest.mark.parametrize("rolled_up", ["never", "before the outcomes", "after the outcomes"])
def test_the_overview_matches_the_oracle(shared, project, api, rolled_up):
    given = json.loads((shared / "data/overview-oracle/input.json").read_text())
    expected = json.loads((shared / "data/overview-oracle/expected.json").read_text())
    update_settings(project.pk, shadow_prompt_version=given["pinned_judge_prompt_version"])
    load_turns(project, given["sessions"])
    if rolled_up == "before the outcomes":
        refresh_rollups(project.pk)
    assert api.post("/api/evaluations/results", {"results": reported_results(given["sessions"])}).status_code == 200
    if rolled_up == "after the outcomes":
        refresh_rollups(project.pk)

    assert len(given["requests"]) == 4
    for name, request in given["requests"].items():
        answer = api.post("/api/get_evaluation_overview", request).json()
        assert_contains(answer, with_our_differences(expected[name], given["sessions"], request), name)
