"""Every setting comes from the environment; docs/configuration.md lists them."""

from pathlib import Path
from typing import Any

import environ
from platformdirs import user_data_path

from config.keys import stored_key

env = environ.Env()

_here = Path(__file__).resolve().parent
_assets = _here / "_bundled" if (_here / "_bundled").is_dir() else _here.parent

TURNLIGHT_HOME = Path(env.str("TURNLIGHT_HOME", "") or user_data_path("turnlight")).expanduser().resolve()
TURNLIGHT_HOME.mkdir(mode=0o700, parents=True, exist_ok=True)

SECRET_KEY = env.str("TURNLIGHT_SECRET_KEY", "") or stored_key(TURNLIGHT_HOME / "secret.key")
TURNLIGHT_ENCRYPTION_KEYS = env.list("TURNLIGHT_ENCRYPTION_KEYS", default=[]) or [
    stored_key(TURNLIGHT_HOME / "encryption.key")
]
TURNLIGHT_JUDGE_URL = env.str("TURNLIGHT_JUDGE_URL", "")
TURNLIGHT_JUDGE_MODEL = env.str("TURNLIGHT_JUDGE_MODEL", "")
TURNLIGHT_JUDGE_KEY = env.str("TURNLIGHT_JUDGE_KEY", "")
TURNLIGHT_JUDGE_THREADS = env.int("TURNLIGHT_JUDGE_THREADS", 32)
TURNLIGHT_QUIET_SECONDS = env.int("TURNLIGHT_QUIET_SECONDS", 600)
TURNLIGHT_POLL_SECONDS = env.float("TURNLIGHT_POLL_SECONDS", 30)
TURNLIGHT_ALLOWED_PRIVATE_HOSTS = [
    host.strip().lower() for host in env.list("TURNLIGHT_ALLOWED_PRIVATE_HOSTS", default=[])
]
TURNLIGHT_PUBLIC_URL = env.str("TURNLIGHT_PUBLIC_URL", "").rstrip("/")

TURNLIGHT_SENDS_MAIL = bool(env.str("EMAIL_URL", ""))
if TURNLIGHT_SENDS_MAIL:
    vars().update(env.email_url("EMAIL_URL"))
DEFAULT_FROM_EMAIL = env.str("TURNLIGHT_MAIL_FROM", "") or "Turnlight <turnlight@localhost>"
EMAIL_TIMEOUT = 10

DEBUG = False
ALLOWED_HOSTS = [*env.list("TURNLIGHT_ALLOWED_HOSTS", default=[]), "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"https://{host}" for host in env.list("TURNLIGHT_ALLOWED_HOSTS", default=[]) if host != "*"]
ROOT_URLCONF = "config.urls"
APPEND_SLASH = False
TIME_ZONE = "UTC"
USE_I18N = False
DEFAULT_AUTO_FIELD = "django.db.models.BigAutoField"
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20

INSTALLED_APPS = [
    "apps.portal",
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
    "django.contrib.admin",
    "django.contrib.auth",
    "django.contrib.contenttypes",
    "django.contrib.humanize",
    "django.contrib.messages",
    "django.contrib.sessions",
    "django.contrib.staticfiles",
    "django_htmx",
    "drf_spectacular",
    "drf_spectacular_sidecar",
    "template_partials",
]

MIDDLEWARE = [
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

_database: dict[str, Any] = (
    env.db_url("DATABASE_URL")
    if env.str("DATABASE_URL", "")
    else {"ENGINE": "django.db.backends.sqlite3", "NAME": TURNLIGHT_HOME / "turnlight.db"}
)
if "sqlite" in _database["ENGINE"]:
    _database["CONN_MAX_AGE"] = None
    _database["OPTIONS"] = {
        "transaction_mode": "IMMEDIATE",
        "timeout": 30,
        # The page cache is for each thread's connection, so it stays small.
        "init_command": (
            "PRAGMA journal_mode=WAL; PRAGMA synchronous=FULL; PRAGMA cache_size=-8192; PRAGMA wal_autocheckpoint=10000"
        ),
    }
else:
    _database["CONN_HEALTH_CHECKS"] = True
    _database.setdefault("OPTIONS", {})["pool"] = {"min_size": 1, "max_size": 16}
DATABASES = {"default": _database}

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
# Cookies ignore the port, so the default names would collide with any other Django site on the same host.
SESSION_COOKIE_NAME = "turnlight_session"
CSRF_COOKIE_NAME = "turnlight_csrf"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]

REST_FRAMEWORK = {
    "DEFAULT_AUTHENTICATION_CLASSES": ["apps.projects.api.KeyAuthentication"],
    "DEFAULT_PERMISSION_CLASSES": ["apps.projects.api.HasKey"],
    "DEFAULT_PARSER_CLASSES": ["apps.core.api.JSONParser"],
    "DEFAULT_RENDERER_CLASSES": ["apps.core.api.JSONRenderer"],
    "DEFAULT_CONTENT_NEGOTIATION_CLASS": "apps.core.api.FirstChoice",
    "DEFAULT_SCHEMA_CLASS": "drf_spectacular.openapi.AutoSchema",
    "EXCEPTION_HANDLER": "apps.core.api.answer_error",
    "UNAUTHENTICATED_USER": None,
}
SPECTACULAR_SETTINGS = {
    "TITLE": "Turnlight API",
    "VERSION": "1",
    "OAS_VERSION": "3.1.0",
    "SERVE_INCLUDE_SCHEMA": False,
    "SERVE_AUTHENTICATION": [],
    "SWAGGER_UI_DIST": "SIDECAR",
    "SWAGGER_UI_FAVICON_HREF": "SIDECAR",
    "SWAGGER_UI_SETTINGS": {"validatorUrl": None},
    "POSTPROCESSING_HOOKS": [],
}

LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"plain": {"format": "{asctime} {levelname} {name}: {message}", "style": "{"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": "plain"}},
    "root": {"handlers": ["stderr"], "level": "WARNING"},
    # Refused requests are the caller's to see, and their paths may hold a one-time link.
    "loggers": {"django.request": {"level": "ERROR"}},
}
