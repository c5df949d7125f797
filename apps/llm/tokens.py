import math
import string

_WORD_BYTES = (string.ascii_letters + " ").encode()
_NON_ASCII_BYTES = bytes(range(128, 256))


def estimate_tokens(text: str) -> int:
    """Needs no tokenizer, and errs high. Digits, punctuation and other scripts take more tokens than English words."""
    data = text.encode(errors="replace")
    rest = data.translate(None, _WORD_BYTES)
    symbols = len(rest.translate(None, _NON_ASCII_BYTES))
    return math.ceil((len(data) - len(rest)) / 4 + symbols + (len(rest) - symbols) / 2)
