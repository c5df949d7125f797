"""Signing in."""

from datetime import timedelta
from urllib.parse import urlsplit

from config.settings.environment import env

LOGIN_URL = "login"
LOGIN_REDIRECT_URL = "home"
LOGOUT_REDIRECT_URL = "login"
AUTH_PASSWORD_VALIDATORS = [
    {"NAME": "django.contrib.auth.password_validation.MinimumLengthValidator"},
    {"NAME": "django.contrib.auth.password_validation.CommonPasswordValidator"},
]
PASSWORD_RESET_TIMEOUT = 3_600

AUTHENTICATION_BACKENDS = ["axes.backends.AxesStandaloneBackend", "django.contrib.auth.backends.ModelBackend"]
AXES_HANDLER = "apps.projects.accounts.throttling.Handler"
AXES_CLIENT_IP_CALLABLE = "apps.projects.accounts.throttling.client_of"
# By username alone, a stranger could lock anyone out.
AXES_LOCKOUT_PARAMETERS = [["username", "ip_address"]]
AXES_FAILURE_LIMIT = 5
AXES_COOLOFF_TIME = timedelta(minutes=15)
AXES_RESET_COOL_OFF_ON_FAILURE_DURING_LOCKOUT = False
AXES_RESET_ON_SUCCESS = True
AXES_LOCKOUT_TEMPLATE = "registration/locked.html"
AXES_ENABLE_RETRY_AFTER_HEADER = True
AXES_DISABLE_ACCESS_LOG = True
# A failure is stored and logged with its other parameters. `next` may be an invitation's link.
AXES_SENSITIVE_PARAMETERS = ["username", "new_password", "next", "csrfmiddlewaretoken"]

TURNLIGHT_OIDC_ISSUER = env.str("TURNLIGHT_OIDC_ISSUER", "")
TURNLIGHT_OIDC_CLIENT_ID = env.str("TURNLIGHT_OIDC_CLIENT_ID", "")
TURNLIGHT_OIDC_CLIENT_SECRET = env.str("TURNLIGHT_OIDC_CLIENT_SECRET", "")
TURNLIGHT_OIDC_NAME = env.str("TURNLIGHT_OIDC_NAME", "") or "single sign-on"

if TURNLIGHT_OIDC_ISSUER or TURNLIGHT_OIDC_CLIENT_ID:
    _needed = ("TURNLIGHT_OIDC_ISSUER", "TURNLIGHT_OIDC_CLIENT_ID", "TURNLIGHT_PUBLIC_URL")
    if _missing := [name for name in _needed if not env.str(name, "")]:
        raise SystemExit(f"Single sign-on also needs {' and '.join(_missing)}.")
    _issuer = urlsplit(TURNLIGHT_OIDC_ISSUER)
    if _issuer.scheme != "https" and (_issuer.scheme, _issuer.hostname) not in [
        ("http", host) for host in ("localhost", "127.0.0.1", "::1")
    ]:
        raise SystemExit("TURNLIGHT_OIDC_ISSUER must begin with https://.")
