from concurrent.futures import ThreadPoolExecutor

CLIENTS, TURNS, SESSIONS = 4, 60, 5


def turn(client, number):
    """All clients write to the same few sessions, and name the same new learnings."""
    learning = {"kind": "profile", "learning_id": str(number)}
    return {
        "user_id": "ana",
        "session_id": f"s{number % SESSIONS}",
        "request_id": f"{client}-{number}",
        "interaction_data_list": [
            {"content": f"question {client}-{number}"},
            {"role": "Agent", "content": f"answer {client}-{number}", "retrieved_learnings": [learning]},
        ],
    }


def test_four_clients_see_no_error_and_lose_nothing_even_to_a_crash(turnlight):
    api = turnlight.start().api()

    def send(client):
        requests = [turn(client, number) for number in range(TURNS)] + [turn("all", 0)]
        return [api.post("/api/publish_interaction", json=body).raise_for_status().json() for body in requests]

    with ThreadPoolExecutor(CLIENTS) as clients:
        answers = list(clients.map(send, range(CLIENTS)))
    turnlight.crash()

    assert all(answer["success"] for own in answers for answer in own[:-1])
    assert sum(own[-1]["success"] for own in answers) == 1
    sessions = [[message["content"] for message in session["messages"]] for session in turnlight.export()]
    pairs = sorted(pair for texts in sessions for pair in zip(texts[::2], texts[1::2], strict=True))
    names = ["all-0", *(f"{client}-{number}" for client in range(CLIENTS) for number in range(TURNS))]
    assert pairs == sorted((f"question {name}", f"answer {name}") for name in names)
    assert len(sessions) == SESSIONS
