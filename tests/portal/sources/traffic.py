"""Made-up support traffic for the provider stand-ins."""

import time

QUESTIONS = [
    ("Where is my order? It was due on Monday.", "It left our warehouse yesterday and should arrive tomorrow."),
    ("Can I change the delivery address?", "Yes. Tell me the new address and I will update the order."),
    ("The lamp arrived broken. I want a refund.", "I am sorry about that. The refund is on its way to your card."),
]


def add_turn(server, id, *, at, session, question=QUESTIONS[0][0], answer=QUESTIONS[0][1], **metadata):
    """A root span that is the turn, with a tool span beneath it."""
    identity = {"user_id": f"customer-of-{session}", "session_id": session} if session else {}
    span = {"trace_id": id, "start": at, "end": at + 2}
    server.add_span(id=id, name="support_turn", input=question, output=answer, metadata=identity | metadata, **span)
    server.add_span(id=f"{id}-tool", parent_id=id, name="find_order", type="tool", input={"order": 7}, **span)


def add_conversations(server, count, *, turns=2, newest=None, apart=3600, prefix="chat", **metadata):
    newest = newest or time.time() - 7200
    for number in range(count):
        for place in range(turns):
            question, answer = QUESTIONS[(number + place) % len(QUESTIONS)]
            at, session = newest - number * apart + place * 60, f"{prefix}-{number}"
            add_turn(server, f"{session}-{place}", at=at, session=session, question=question, answer=answer, **metadata)
