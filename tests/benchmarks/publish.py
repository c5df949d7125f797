"""Messages a second through `POST /api/publish_interaction`, against the real server.

python -m tests.benchmarks.publish
"""

import http.client
import json
import os
import random
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.server import Turnlight

# Messages a request, characters a message, requests, clients.
SHAPES = [(2, 200, 1_500, 1), (2, 200, 1_500, 4), (500, 200, 40, 1), (2, 50_000, 200, 1)]
WORDS = ["order", "refund", "the", "delivery", "please", "check", "account", "is", "late", "17"]


def request_body(draw, session, messages, characters):
    items = []
    for number in range(messages):
        item = {"role": "User", "content": " ".join(draw.choices(WORDS, k=characters // 6))}
        if number % 2:
            rules = [{"kind": "agent_playbook", "learning_id": str(id)} for id in draw.sample(range(200), 3)]
            item |= {"role": "Agent", "retrieved_learnings": rules}
        items.append(item)
    return json.dumps({"user_id": "user", "session_id": session, "interaction_data_list": items}).encode()


def cpu_seconds(installation):
    """Of the server's processes, on Linux. A database server's time is not in it."""
    groups, ticks = set(installation.children()), 0
    for path in Path("/proc").glob("[0-9]*/stat"):
        try:
            fields = path.read_text().rpartition(")")[2].split()
        except OSError:
            continue
        if int(fields[2]) in groups:
            ticks += int(fields[11]) + int(fields[12])
    return ticks / os.sysconf("SC_CLK_TCK")


def main():
    with tempfile.TemporaryDirectory() as home, Turnlight(home) as installation:
        headers = {"Authorization": installation.start().api().headers["Authorization"]}

        def send(bodies):
            connection = http.client.HTTPConnection("127.0.0.1", installation.port)
            for body in bodies:
                connection.request("POST", "/api/publish_interaction", body, headers)
                assert json.load(connection.getresponse())["success"]

        draw = random.Random(1)
        send([request_body(draw, "warm-up", 2, 200)] * 20)
        for shape, (messages, characters, count, clients) in enumerate(SHAPES):
            bodies = [request_body(draw, f"{shape}-{number // 4}", messages, characters) for number in range(count)]
            started, cpu = time.perf_counter(), cpu_seconds(installation)
            with ThreadPoolExecutor(clients) as threads:
                list(threads.map(send, [bodies[client::clients] for client in range(clients)]))
            wall, cpu, total = time.perf_counter() - started, cpu_seconds(installation) - cpu, messages * count
            print(
                f"{messages} messages of {characters:,} characters a request, {clients} at once: "
                f"{total / wall:,.0f} a second, {total / cpu:,.0f} a CPU-second"
            )


if __name__ == "__main__":
    main()
