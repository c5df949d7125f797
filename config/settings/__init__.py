"""Every setting comes from the environment; docs/configuration.md lists them."""

import sys
from pathlib import Path

from config.settings.accounts import *
from config.settings.api import *
from config.settings.environment import TURNLIGHT_HOME as TURNLIGHT_HOME
from config.settings.environment import env
from config.settings.logs import *
from config.settings.storage import *
from config.settings.web import *

_here = Path(__file__).resolve().parent.parent
_assets = _here / "_bundled" if (_here / "_bundled").is_dir() else _here.parent

TURNLIGHT_JUDGE_URL = env.str("TURNLIGHT_JUDGE_URL", "")
TURNLIGHT_JUDGE_MODEL = env.str("TURNLIGHT_JUDGE_MODEL", "")
TURNLIGHT_JUDGE_KEY = env.str("TURNLIGHT_JUDGE_KEY", "")
TURNLIGHT_JUDGE_CALLS = env.int("TURNLIGHT_JUDGE_CALLS", 32, least=1)
# With the spare threads, one piece of work is read or stored while another has the call, so that no call goes unused.
TURNLIGHT_JUDGE_THREADS = TURNLIGHT_JUDGE_CALLS + TURNLIGHT_JUDGE_CALLS // 4
TURNLIGHT_QUIET_SECONDS = env.int("TURNLIGHT_QUIET_SECONDS", 600)
TURNLIGHT_POLL_SECONDS = env.float("TURNLIGHT_POLL_SECONDS", 30)
TURNLIGHT_ALLOWED_PRIVATE_HOSTS = [
    host.strip().lower() for host in env.list("TURNLIGHT_ALLOWED_PRIVATE_HOSTS", default=[])
]

TURNLIGHT_SENDS_MAIL = bool(env.str("EMAIL_URL", ""))
if TURNLIGHT_SENDS_MAIL:
    MAILERS = {"default": {"OPTIONS": {**env.smtp_options("EMAIL_URL"), "timeout": 10}}}
DEFAULT_FROM_EMAIL = env.str("TURNLIGHT_MAIL_FROM", "") or "Turnlight <turnlight@localhost>"

# REST framework imports this if it can, which would load PostgreSQL's driver, 9 MiB a process, also beside SQLite.
sys.modules.setdefault("django.contrib.postgres", None)  # type: ignore[arg-type]

ROOT_URLCONF = "config.urls"
APPEND_SLASH = False
TIME_ZONE = "UTC"
USE_I18N = False

INSTALLED_APPS = [
    "apps.portal",
    "apps.privacy",
    "apps.operations",
    "apps.reviews",
    "apps.insights",
    "apps.evaluation",
    "apps.imports",
    "apps.mappings",
    "apps.streams",
    "apps.connections",
    "apps.search",
    "apps.conversations",
    "apps.llm",
    "apps.projects",
    "apps.core",
    "django.contrib.admin.apps.SimpleAdminConfig",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "axes",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
]

MIDDLEWARE = [
    "django.middleware.csp.ContentSecurityPolicyMiddleware",
    "apps.core.bodies.BodyLimits",
    "apps.core.proxy.middleware",
    "config.logs.log_requests",
    "django.middleware.security.SecurityMiddleware",
    "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware",
    "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware",
    "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware",
    "django.middleware.clickjacking.XFrameOptionsMiddleware",
    "django_htmx.middleware.HtmxMiddleware",
    "apps.portal.preferences.middleware",
    "apps.projects.audit.middleware",
    "axes.middleware.AxesMiddleware",
]

TEMPLATES = [
    {
        "BACKEND": "django.template.backends.django.DjangoTemplates",
        "DIRS": [_assets / "templates"],
        "APP_DIRS": True,
        "OPTIONS": {
            "context_processors": [
                "django.template.context_processors.request",
                "django.contrib.auth.context_processors.auth",
                "django.contrib.messages.context_processors.messages",
            ],
        },
    },
]

STATIC_URL = "/static/"
STATICFILES_DIRS = [_assets / "static"]
WHITENOISE_USE_FINDERS = True
