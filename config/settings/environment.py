"""The environment's variables, and the folder for the server's files."""

from pathlib import Path

from platformdirs import user_data_path

from config.variables import Variables

env = Variables()

TURNLIGHT_HOME = Path(env.str("TURNLIGHT_HOME", "") or user_data_path("turnlight")).expanduser().resolve()
try:
    TURNLIGHT_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
except OSError as error:
    raise SystemExit(f"{TURNLIGHT_HOME} cannot be made: {error.strerror}. Set TURNLIGHT_HOME to a folder.") from None
