from copy import deepcopy
from typing import Any


def upgrade(definition: dict[str, Any]) -> dict[str, Any]:
    """The definition as version 2, or as it is if it is later. Version 2 only adds to 1, so results stay the same."""
    return deepcopy(definition) | {"version": max(definition["version"], 2)}
