"""Card and phone numbers, told from the order numbers, dates, amounts and ids that a judge needs to see."""

import re
from collections.abc import Iterator

from apps.llm.masking.found import CARD, PHONE, Found

_SPACES, _DASHES = " \u00a0\u2009\u202f\u3000", "\u2010-\u2015\u2212\uff0d\\-"
_GAP = f"[{_SPACES}{_DASHES}.]"
_STARTS = r"(?<![A-Za-z\d_])(?<!\d[.,])(?<![A-Z\d]-)(?<![\da-f]{4}-)"
_ENDS = r"(?![A-Za-z\d_]|[.,:]\d|-[A-Z\d]|-[\da-f]{4})"

_RUN = re.compile(rf"\d(?:[{_SPACES}{_DASHES}./()]{{0,3}}+\d){{6,}}+")
_DIGIT = re.compile(r"\d")

# In a lookahead, so that groups which fail the checksum do not swallow the start of a card.
_CARD = re.compile(
    rf"(?<![A-Za-z\d])(?<![\da-f]{{4}}-)(?=((?<!\d\.)\d{{13,19}}|\d{{4}}({_GAP}{{1,3}})"
    r"(?:\d{4}\2\d{4}\2\d{4}|\d{6}\2\d{4,5}|\d{4}\2\d{4}\2\d{1,3}))(?![A-Za-z\d])(\2\d{3}(?!\d))?)"
)
_ISSUED = re.compile(
    r"4(?:\d{12}|\d{15}|\d{18})|(?:5[1-5]|2[2-7]|8[12])\d{14}|9792\d{12}|3[47]\d{13}|3[0689]\d{12}(?:\d\d)?"
    r"|(?:35|5[06-8]|6\d)\d{14,17}"
)
_DOUBLED = (0, 2, 4, 6, 8, 1, 3, 5, 7, 9)

_PHONE = re.compile(
    rf"{_STARTS}(?:"
    rf"(?P<international>(?:\(?\+|00(?=[1-9]\d{{0,2}}[ (]))[1-9]"
    rf"(?:{_GAP}?\(0?\d{{0,4}}\){_GAP}?\d|\)?{_GAP}?\d){{5,14}})"
    rf"|(?P<american>(?:1{_GAP}?)?\(\d{{3}}\){_GAP}?\d{{3}}{_GAP}?\d{{4}}"
    rf"|(?:1{_GAP})?(?:\d{{3}}[{_DASHES}.]\d{{3}}[{_DASHES}.]|[2-9]\d\d[{_SPACES}][2-9]\d\d{_GAP})\d{{4}})"
    rf"|(?P<national>(?:\(0[1-9]\d{{0,3}}\){_GAP}?|0[1-9]\d{{0,3}}(?:{_GAP}|/))\d{{2,8}}(?:{_GAP}\d{{2,6}}){{0,3}})"
    rf"|(?:\(\d{{2,4}}\){_GAP}?)?\d(?:{_GAP}?\d){{6,14}}"
    rf"){_ENDS}"
)
# Dates, amounts, IP addresses and ZIP codes.
_NO_PHONE = re.compile(
    r"(?:19|20)\d\d([-./])\d\d?\1\d\d?(?!\d)|\d\d?([-./ ])\d\d?\2(?:19|20)\d\d(?!\d)|\d\d([-./])\d\d\3\d\d(?: |$)"
    r"|\+?[\d ]+\.\d\d?$|\d+\.\d+$|\d{1,3}(?:\.\d{1,3}){3}$|\d{5}-\d{4}$"
)

_CONTEXT = 48
_FILLER = r"""(?:[\s"'\\:=#.,*_\[-]|\b(?:is|was|it|s|me|us|him|her|them|you|to|on|at|as|back|now|ist|es|est|le)\b)*+$"""
_NUMBER = r"(?:[ _-]?(?:numbers?|num|nummer|no|nr|id))?"
_PHONE_WORDS = (
    r"phone|telefon[eo]?|tel[eé]fono|t[eé]l[eé]phone|\bt[eé]l|mobile|m[oó]vil|\bcell|celular|handy|\bfax|whatsapp"
    r"|msisdn|\bsms|電話|电话|手机|телефон"
)
_SAYS_PHONE = re.compile(
    rf"(?:{_PHONE_WORDS}|\b(?:call|dial|ring)|\b(?:text|reach|contact)(?= (?:me|us|him|her|them|you)\b)|reached"
    rf"|(?:my|your|new|contact|callback)[ _]number){_NUMBER}(?:号码|番号)?[是は：]?{_FILLER}"
)
_SAYS_OTHER = re.compile(
    r"(?:order|invoice|tracking|booking|reservation|confirmation|ticket|serial|account|reference|transaction|item"
    rf"|product|policy|\b(?:ref|case|part|sku|imei|isbn|ean|upc)|(?<![a-z])ids?){_NUMBER}{_FILLER}"
)
_SAYS_CARD = re.compile(r"card|visa|amex|credit|debit|\bpan\b")
_ASKS_FOR_PHONE = re.compile(rf"""(?:{_PHONE_WORDS})[^\d?]{{0,80}}\?[^\d]{{0,80}}\d{{0,5}}[^\d]{{0,60}}$""")


def find_numbers(text: str) -> Iterator[Found]:
    for run in _RUN.finditer(text):
        # Room for a `(+` before the digits, and for what shows that they go on as something else.
        start, end = max(0, run.start() - 2), run.end() + 5
        if len(run[0]) >= 13:
            yield from _cards(text, run.start(), end)
        for match in _PHONE.finditer(text, start, end):
            if match.end() <= run.end() and (phone := _phone(text, match)):
                yield phone


def _cards(text: str, start: int, end: int) -> Iterator[Found]:
    for match in _CARD.finditer(text, start, end):
        written = [match[1], match[1] + (match[3] or "")]
        if card := next((each for each in written if _is_card(_digits(each))), None):
            before = _before(text, match.start())
            is_sure = not card.isdigit() or bool(_SAYS_CARD.search(before)) or not _SAYS_OTHER.search(before)
            yield Found(match.start(), match.start() + len(card), CARD, _digits(card), is_sure)


def _is_card(digits: str) -> bool:
    if not _ISSUED.fullmatch(digits):
        return False
    return (sum(map(int, digits[::-2])) + sum(_DOUBLED[int(digit)] for digit in digits[-2::-2])) % 10 == 0


def _phone(text: str, match: re.Match[str]) -> Found | None:
    written, start = match[0], match.start()
    digits = _digits(written.replace("(0)", ""))
    if not 7 <= len(digits) <= 17 or _NO_PHONE.match(written):
        return None
    before = _before(text, start)
    if _SAYS_PHONE.search(before):
        is_sure = True
    elif match["international"]:
        is_sure = len(digits) >= 10 or not (written[1:].isdigit() or _ends_in_a_number(before))
    elif _SAYS_OTHER.search(before):
        is_sure = False
    elif match["american"] or (match["national"] and 9 <= len(digits) <= 12):
        is_sure = not (written.count(" ") > 1 and written[0] != "(" and _ends_in_a_number(before))
    else:
        is_sure = len(digits) >= 9 and bool(_ASKS_FOR_PHONE.search(text[max(0, start - 200) : start].lower()))
    return Found(start, match.end(), PHONE, ("+" if match["international"] else "") + digits.lstrip("0"), is_sure)


def _ends_in_a_number(before: str) -> bool:
    return before[-2:].strip()[-1:].isdigit()


def _before(text: str, start: int) -> str:
    return text[max(0, start - _CONTEXT) : start].lower()


def _digits(written: str) -> str:
    digits = "".join(_DIGIT.findall(written))
    return digits if digits.isascii() else "".join(str(int(digit)) for digit in digits)
