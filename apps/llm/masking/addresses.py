import re
from collections.abc import Iterator

from apps.llm.masking.found import EMAIL, Found

# Not `\w`: scripts that are written without spaces would lose the words around the address.
_LETTERS = "A-Za-z\u00c0-\u024f\u0370-\u04ff"
_DOMAIN = re.compile(rf"@(?:[{_LETTERS}0-9-]{{1,63}}+\.){{1,8}}(?:xn--[a-z0-9]{{2,24}}|[{_LETTERS}]{{2,24}})")
_NAME_BACKWARDS = re.compile(rf"[{_LETTERS}0-9._%+'-]{{1,64}}")
_FILE_NAME = re.compile(r"@\dx\.(?:png|jpe?g|gif|webp|svg)")


def find_addresses(text: str) -> Iterator[Found]:
    """Goes from each `@` outwards, which is far quicker than trying every word as the start of an address."""
    for domain in _DOMAIN.finditer(text):
        at = domain.start()
        backwards = _NAME_BACKWARDS.match(text[max(0, at - 64) : at][::-1])
        name = backwards[0].rstrip(".%+'-")[::-1] if backwards else ""
        if name and name != "git" and not _FILE_NAME.match(domain[0]):
            yield Found(at - len(name), domain.end(), EMAIL, (name + domain[0]).lower())
