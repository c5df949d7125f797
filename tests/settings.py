"""The product's own settings, in a scratch home and without the developer's own configuration."""

import atexit
import os
import shutil
import tempfile

for name in [name for name in os.environ if name.startswith(("TURNLIGHT_", "EMAIL_URL"))]:
    del os.environ[name]
os.environ["TURNLIGHT_HOME"] = tempfile.mkdtemp(prefix="turnlight-tests-")
atexit.register(shutil.rmtree, os.environ["TURNLIGHT_HOME"], ignore_errors=True)

from config.settings import *  # noqa: E402, F403
from config.settings import DATABASES, TURNLIGHT_HOME  # noqa: E402

# A file, because threads share it; a name of its own, because test runs may share one PostgreSQL server.
_sqlite = "sqlite" in DATABASES["default"]["ENGINE"]
DATABASES["default"]["TEST"] = {"NAME": str(TURNLIGHT_HOME / "test.db") if _sqlite else f"test_turnlight_{os.getpid()}"}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]
WHITENOISE_AUTOREFRESH = True  # Otherwise every test client begins by listing all the static files.
