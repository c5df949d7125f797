"""Times `POST /api/publish_interaction` as the peers' benchmark does: one client, a connection for each request."""

import http.client
import json
from collections import Counter
from contextlib import closing

from tests.benchmarks.meter import Meter, growth
from tests.benchmarks.rig import installation, median_of, peer_module

SESSIONS = 500


def publication(session, turns):
    messages = []
    for turn in turns:
        cited = [
            {"kind": one["kind"], "real_id": one["learning_id"], "title": one["title"]} for one in turn["citations"]
        ]
        messages.append({"role": "User", "content": turn["input"]})
        messages.append({"role": "Agent", "content": turn["output"], "citations": cited})
    labels = {name: session[name] for name in ("user_id", "session_id", "agent_version")}
    return {
        "request_id": turns[0]["turn_id"],
        **labels,
        "source": turns[0]["source"],
        "interaction_data_list": messages,
    }


def by_turn(sessions):
    return [publication(session, [turn]) for session in sessions for turn in session["turns"]]


def in_bulk(sessions):
    """A request cannot span sessions, so all the turns go to the first."""
    turns = [turn for session in sessions for turn in session["turns"]]
    return [publication(sessions[0], turns[start : start + 250]) for start in range(0, len(turns), 250)]


def measure(*runs):
    """A meter and a count of messages for each list of requests. The installation's export is checked at the end."""
    sent, results = Counter(), []
    with installation() as turnlight:
        headers = {"Authorization": turnlight.start().api().headers["Authorization"]}

        def send(requests):
            for request in requests:
                with closing(http.client.HTTPConnection("127.0.0.1", turnlight.port)) as connection:
                    connection.request("POST", "/api/publish_interaction", json.dumps(request).encode(), headers)
                    assert json.load(connection.getresponse())["success"]

        for requests in [by_turn(peer_module("workload").sessions(1, seed=0)), *runs]:
            texts = [(one["session_id"], item["content"]) for one in requests for item in one["interaction_data_list"]]
            sent.update(texts)
            with Meter(turnlight) as meter:
                send(requests)
            results.append((meter, len(texts)))
        turnlight.stop()
        stored = Counter((one["session_id"], each["content"]) for one in turnlight.export() for each in one["messages"])
    assert stored == sent, f"{(sent - stored).total():,} messages missing, {(stored - sent).total():,} unexpected"
    return results[1:]


def in_one_session(sessions):
    return [publication(sessions[0], [turn]) for session in sessions for turn in session["turns"]]


def lengthened(sessions):
    for turn in (turn for session in sessions for turn in session["turns"]):
        turn["input"], turn["output"] = ((turn[side] * 200)[:50_000] for side in ("input", "output"))
    return by_turn(sessions)


def sessions_of(count, seed):
    return list(peer_module("workload").sessions(count, seed))


def figures():
    rounds = [measure(by_turn(sessions_of(SESSIONS, 1)), in_bulk(sessions_of(SESSIONS, 2))) for _ in range(3)]
    for size, *runs in zip((2, 500), *rounds, strict=True):
        yield median_of([meter.rate(f"Publish, {size} messages a request", count, "messages") for meter, count in runs])


def shapes():
    cases = {
        "one long session": (in_one_session, 150),
        "50 KB messages": (lengthened, 20),
        "500 a request": (in_bulk, SESSIONS),
    }
    for name, (make, small) in cases.items():
        runs = measure(make(sessions_of(small, 1)), make(sessions_of(small * 10, 2)))
        yield growth(f"Publish, {name}", *runs, "messages")
