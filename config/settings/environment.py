from pathlib import Path

import environ
from platformdirs import user_data_path

env = environ.Env()

TURNLIGHT_HOME = Path(env.str("TURNLIGHT_HOME", "") or user_data_path("turnlight")).expanduser().resolve()
TURNLIGHT_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)
