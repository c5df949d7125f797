"""A month in the life of a made-up shop's support agent: a bad release, its fix, and a better one."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import accumulate
from random import Random
from string import Template
from typing import Any, NamedTuple

from apps.core.times import DAY, HOUR, MINUTE, day_of, to_datetime
from apps.portal.demo.script import Intent, Script

DAYS = 30
HOLDOUT = "holdout"
# Each source's share of the traffic, and what it adds to the chance of success.
SOURCES = {"web-chat": (44, 0.02), "mobile-app": (27, 0.0), "email": (14, -0.07), HOLDOUT: (15, -0.10)}
GENERAL_RULES = {"returning-customer": 0.2, "warm-sign-off": 0.45}
BUSY_HOURS = list(accumulate([2, 1, 1, 1, 1, 2, 3, 5, 7, 8, 8, 8, 8, 9, 9, 9, 8, 8, 7, 6, 5, 4, 3, 2]))


class Release(NamedTuple):
    version: str
    days_ago: int
    success: float
    outages: float
    """The share of its failures in which a tool timed out."""


RELEASES = (
    Release("v2.5", 6, 0.87, 0.05),
    Release("v2.4.1", 14, 0.79, 0.08),
    Release("v2.4", 18, 0.58, 0.55),
    Release("v2.3", DAYS, 0.75, 0.1),
)


@dataclass
class Exchange:
    asked: str
    answered: str
    corrects: bool = False
    tool: dict[str, Any] | None = None
    shadow: str = ""
    at: float = 0


@dataclass
class Conversation:
    session_id: str
    user_id: str
    source: str
    version: str
    rules: list[str]
    success: bool
    failure_type: str = ""
    reason: str = ""
    escalated: bool = False
    exchanges: list[Exchange] = field(default_factory=list)

    @property
    def corrections(self) -> int:
        return sum(exchange.corrects for exchange in self.exchanges)


class Writer:
    def __init__(self, script: Script, *, now: float, per_day: int, seed: int) -> None:
        self.script, self.now, self.per_day, self.random = script, now, per_day, Random(seed)
        self.owed: dict[str, float] = defaultdict(lambda: 0.5)

    def conversations(self) -> Iterator[Conversation]:
        for days_ago in reversed(range(DAYS)):
            midnight = (day_of(self.now) - days_ago) * DAY
            busy = self.random.uniform(0.9, 1.15) * (0.75 if to_datetime(midnight).weekday() > 4 else 1.1)
            hours = self.random.choices(range(24), cum_weights=BUSY_HOURS, k=round(self.per_day * busy))
            release = next(release for release in RELEASES if days_ago <= release.days_ago)
            mood = self.random.uniform(-0.015, 0.015)
            for start in sorted(midnight + hour * HOUR + self.random.randrange(HOUR) for hour in hours):
                if start < self.now - 15 * MINUTE:
                    yield self._conversation(start, release, mood)

    def _conversation(self, start: float, release: Release, mood: float) -> Conversation:
        random, script = self.random, self.script
        [intent] = random.choices(script.intents, [intent.weight for intent in script.intents])
        [source] = random.choices(list(SOURCES), [share for share, _ in SOURCES.values()])
        offered = {name: 0.55 if script.rules[name].effect > 0 else 0.3 for name in intent.rules} | GENERAL_RULES
        rules = [name for name, chance in offered.items() if source != HOLDOUT and random.random() < chance]
        chance = release.success + mood + intent.ease + SOURCES[source][1]
        chance += sum(script.rules[name].effect for name in rules)
        conversation = Conversation(
            session_id=f"chat-{random.getrandbits(40):010x}",
            user_id=f"customer-{random.randrange(1000, 4000)}",
            source=source,
            version=release.version,
            rules=rules,
            success=self._succeeds(source, min(chance, 0.99)),
        )
        if conversation.success:
            self._go_well(conversation, intent)
        else:
            self._go_badly(conversation, intent, outage=random.random() < release.outages)
        self._fill_in(conversation, intent, start)
        return conversation

    def _succeeds(self, source: str, chance: float) -> bool:
        # Systematic sampling keeps each day near its scripted rate, so the story shows whatever the date is.
        successes, self.owed[source] = divmod(self.owed[source] + chance, 1)
        return bool(successes)

    def _go_well(self, conversation: Conversation, intent: Intent) -> None:
        random, language, said = self.random, self.script.languages[intent.language], conversation.exchanges
        tool = _call(intent, intent.tool, result=intent.result)
        if random.random() < 0.17:
            said.append(Exchange(random.choice(intent.asks), intent.mistake))
            if random.random() < 0.2:
                said.append(Exchange(random.choice(language.objections), random.choice(language.repeats), True))
            said.append(Exchange(intent.objection, language.sorry + intent.answer, True, tool))
        else:
            said.append(Exchange(random.choice(intent.asks), intent.answer, tool=tool))
        if intent.follow_ups and random.random() < 0.35:
            said.append(Exchange(*random.choice(intent.follow_ups)))
        if random.random() < 0.025:
            self._hand_off(conversation, intent)
        elif random.random() < 0.5:
            said.append(Exchange(random.choice(language.thanks), random.choice(language.welcome)))

    def _go_badly(self, conversation: Conversation, intent: Intent, *, outage: bool) -> None:
        random, language, said = self.random, self.script.languages[intent.language], conversation.exchanges
        if outage:
            conversation.failure_type = "system_error"
            conversation.reason = f"{intent.tool} timed out, and the customer was told to come back later."
            tool = _call(intent, intent.tool, error="TimeoutError: the order service did not answer within 10 s")
            said.append(Exchange(random.choice(intent.asks), language.outage, tool=tool))
        else:
            conversation.failure_type, conversation.reason = intent.failure, intent.reason
            tool = _call(intent, intent.failed_tool or intent.tool, result=intent.failed_result or intent.result)
            said.append(Exchange(random.choice(intent.asks), intent.mistake, tool=tool))
            [corrections] = random.choices(range(7), [12, 40, 24, 12, 7, 3, 2])
            objections = [intent.objection, *random.sample(language.objections, len(language.objections))]
            said += [Exchange(line, random.choice(language.repeats), True) for line in objections[:corrections]]
        if random.random() < 0.38:
            self._hand_off(conversation, intent)

    def _hand_off(self, conversation: Conversation, intent: Intent) -> None:
        language = self.script.languages[intent.language]
        tool = {"name": "hand_off", "input": {"queue": "support"}, "output": {"accepted": "yes"}, "error": None}
        conversation.exchanges.append(Exchange(self.random.choice(language.wants_person), language.hand_off, tool=tool))
        conversation.escalated = True

    def _fill_in(self, conversation: Conversation, intent: Intent, at: float) -> None:
        random, first = self.random, conversation.exchanges[0]
        details = {
            "order": f"FW-{random.randrange(10_000, 99_999)}",
            "item": random.choice(self.script.items),
            "amount": f"{random.randrange(19, 240)}.{random.choice(['00', '50', '95'])}",
            "weekday": random.choice(self.script.languages[intent.language].weekdays),
            "code": random.choice(["WELCOME15", "COSY15", "FRIEND15"]),
        }
        if conversation.rules and conversation.failure_type != "system_error" and random.random() < 0.14:
            first.shadow = intent.shadow
        for exchange in conversation.exchanges:
            exchange.at, at = at, at + random.randrange(15, 100)
            exchange.asked, exchange.answered = _filled(exchange.asked, details), _filled(exchange.answered, details)
            exchange.tool, exchange.shadow = _filled(exchange.tool, details), _filled(exchange.shadow, details)


def _call(
    intent: Intent, name: str, *, result: dict[str, Any] | None = None, error: str | None = None
) -> dict[str, Any]:
    return {"name": name, "input": intent.arguments or {"order": "$order"}, "output": result, "error": error}


def _filled(value: Any, details: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, details) for key, item in value.items()}
    return Template(value).substitute(details) if isinstance(value, str) and "$" in value else value
