import unicodedata

from django.utils.text import Truncator

NAME_LENGTH = 80


def one_line(text: str) -> str:
    """A name from a trace or a user, such that it cannot add a line to a notice or reverse the text after it."""
    shown = (
        " " if unicodedata.category(letter) == "Cc" else letter
        for letter in text[: 4 * NAME_LENGTH]
        if not ("\u202a" <= letter <= "\u202e" or "\u2066" <= letter <= "\u2069")
    )
    return Truncator(" ".join("".join(shown).split())).chars(NAME_LENGTH)


def quoted(name: str) -> str:
    return f"“{one_line(name)}”"


def lost_secrets_note(count: int) -> str:
    if not count:
        return "Every stored secret can be read, so none was given up."
    return (
        f"Secrets given up: {count:,}. Enter the sources' keys and tokens and the models' keys again, make the "
        "alert channels anew, and repeat any erasures, or a sync may bring those conversations back."
    )
