"""The names that people give to the columns and keys of a chat log. Within a group, earlier names win."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Any

from apps.streams.readers.rows import plain_name


def _names(text: str) -> tuple[str, ...]:
    return tuple(text.split())


_LIST = _names(
    "messages chatmessages conversations conversation chat history chathistory transcript dialog dialogue turns traj "
    "contents"
)
_ROLE = _names(
    "role messagerole senderrole authorrole speakerrole sendertype authortype speaker sender from author who "
    "participant actor direction messagetype type"
)
_FROM_USER = _names("isuser fromuser ishuman iscustomer inbound")
_FROM_AGENT = _names("isbot frombot isagent isassistant isai")
_TEXT = _names("content text message messagetext messagecontent body messagebody utterance msg value parts")
_QUESTION = _names(
    "usermessage userinput usertext userquery userquestion userprompt userutterance usercontent customermessage "
    "humanmessage question query prompt input inputtext request instruction"
)
_ANSWER = _names(
    "assistantmessage assistantresponse assistantreply assistantoutput agentmessage agentresponse agentreply "
    "agentanswer agentoutput agenttext botmessage botresponse botreply botanswer chatbotresponse airesponse aimessage "
    "aianswer aireply modelresponse modeloutput llmresponse answer response reply completion output outputtext "
    "responsetext assistant bot chatbot ai gpt agent"
)
_SPEAKER_AS_QUESTION = _names("user human customer")
_SESSION = _names(
    "sessionid conversationid threadid chatid convid dialogid dialogueid conversationuuid ticketid "
    "session conversation thread chat"
)
_USER = _names("userid enduserid customerid visitorid contactid clientid username useremail user customer email")
_TIME = _names(
    "timestamp createdat datetime sentat created createdtime createtime messagetime messagetimestamp timestamputc "
    "ts startedat starttime time sent when"
)
_DATE = _names("date messagedate createddate day")
_END = _names("respondedat repliedat answeredat completedat endedat endtime")
_POSITION = _names(
    "messageindex messagenumber sequence seq sequencenumber position turnindex turnnumber turn turnid messageid "
    "index idx step id"
)
_VERSION = _names("agentversion botversion appversion promptversion version release")
_ENVIRONMENT = _names("environment env")

ROLES = {
    **dict.fromkeys(_names("user human customer client visitor enduser contact guest caller prompter"), "user"),
    **dict.fromkeys(_names("inbound incoming in question usermessage humanmessage"), "user"),
    **dict.fromkeys(_names("assistant agent bot ai gpt model chatbot chatgpt support operator llm"), "assistant"),
    **dict.fromkeys(_names("outbound outgoing out answer aiagent aiassistant virtualagent aimessage"), "assistant"),
    "aimessagechunk": "assistant",
    **dict.fromkeys(_names("system developer systemmessage reasoning"), "system"),
    **dict.fromkeys(_names("tool function observation toolresult functionresponse functioncalloutput"), "tool"),
    **dict.fromkeys(_names("toolmessage toolresponse"), "tool"),
    **dict.fromkeys(_names("functioncall toolcall"), "call"),
}


@dataclass(frozen=True, slots=True)
class Columns:
    """Each field is the row's own spelling of a name, or empty."""

    lists: tuple[str, ...]
    roles: tuple[str, ...]
    from_user: str
    from_agent: str
    text: str
    question: str
    answer: str
    session: str
    user: str
    time: str
    date: str
    end: str
    position: str
    version: str
    environment: str
    learnings: str
    others: tuple[str, ...]

    @property
    def is_message(self) -> bool:
        return bool(self.text and (self.roles or self.from_user or self.from_agent))

    @property
    def is_turn(self) -> bool:
        return bool(self.question and self.answer)

    @property
    def is_table(self) -> bool:
        return self.is_message or self.is_turn


@lru_cache(maxsize=256)
def find_columns(fields: tuple[str, ...]) -> Columns:
    spelling = {plain_name(field): field for field in reversed(fields)}

    def every(names: tuple[str, ...]) -> tuple[str, ...]:
        return tuple(spelling[name] for name in names if name in spelling)

    def claim(names: tuple[str, ...]) -> str:
        return next((spelling.pop(name) for name in names if name in spelling), "")

    lists, roles = every(_LIST), every(_ROLE)
    from_user, from_agent = claim(_FROM_USER), claim(_FROM_AGENT)
    # Beside `role` and `text`, an `agent` column is a name. Beside `question` and `answer`, `type` is a category.
    by_message = every(_TEXT) and ("role" in spelling or not (every(_QUESTION) and every(_ANSWER[:-1])))
    if by_message and "role" not in spelling and every(("response", "reply", "answer", "botresponse")):
        by_message = False
    question = answer = text = ""
    if not (by_message and (roles or from_user or from_agent)) and every(_ANSWER):
        question = claim(_QUESTION + _TEXT[:-2] + _SPEAKER_AS_QUESTION)
    if question:
        answer, roles = claim(_ANSWER), ()
    else:
        text = claim(_TEXT)
    session, user, time, date, end = map(claim, (_SESSION, _USER, _TIME, _DATE, _END))
    version, environment, learnings = map(claim, (_VERSION, _ENVIRONMENT, ("retrievedlearnings",)))
    claimed = {text, question, answer, session, user, time, date, end, version, environment, learnings}
    claimed |= {from_user, from_agent, *roles[:1]}
    return Columns(
        *(lists, roles, from_user, from_agent, text, question, answer, session, user, time, date, end),
        *(claim(_POSITION), version, environment, learnings),
        others=tuple(field for field in fields if field not in claimed),
    )


def message_list_key(row: dict[str, Any]) -> str:
    """The key of the row's list of messages; empty if it has none."""
    for key in find_columns(tuple(row)).lists:
        items = row[key]
        if type(items) is list and items and type(first := items[0]) is dict:
            columns = find_columns(tuple(first))
            if columns.is_table or "role" in first or ("type" in first and ("data" in first or "kwargs" in first)):
                return key
    return ""


def is_conversation(row: dict[str, Any]) -> bool:
    return bool(message_list_key(row))
