"""What the server accepts from browsers and proxies. docs/security.md explains it."""

from ipaddress import ip_network
from urllib.parse import urlsplit

from django.utils.csp import CSP

from config.settings.environment import env

DEBUG = False
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20

TURNLIGHT_PUBLIC_URL = env.str("TURNLIGHT_PUBLIC_URL", "").strip().rstrip("/")
try:
    _public = urlsplit(TURNLIGHT_PUBLIC_URL)
    if TURNLIGHT_PUBLIC_URL and (_public.scheme not in ("http", "https") or not _public.hostname or _public.path):
        raise ValueError("it must be a scheme and a host with no path, such as https://turnlight.example.com")
    _origin = _public.netloc.lower().removesuffix(":443" if _public.scheme == "https" else ":80")
    _public_host = _origin.removesuffix(f":{_public.port}")
except ValueError as error:
    raise SystemExit(f"TURNLIGHT_PUBLIC_URL cannot be used: {error}.") from None

try:
    TURNLIGHT_TRUSTED_PROXIES = [
        str(ip_network(each.strip())) for each in env.list("TURNLIGHT_TRUSTED_PROXIES", default=[])
    ]
except ValueError as error:
    raise SystemExit(f"TURNLIGHT_TRUSTED_PROXIES takes IP addresses and networks: {error}.") from None

ALLOWED_HOSTS = [
    *filter(None, map(str.strip, [_public_host, *env.list("TURNLIGHT_ALLOWED_HOSTS", default=[])])),
    *("localhost", "127.0.0.1", "[::1]"),
]
CSRF_TRUSTED_ORIGINS = [f"{_public.scheme}://{_origin}"] if TURNLIGHT_PUBLIC_URL else []

_tls = _public.scheme == "https"
SECURE_SSL_REDIRECT = SESSION_COOKIE_SECURE = CSRF_COOKIE_SECURE = SECURE_HSTS_INCLUDE_SUBDOMAINS = _tls
SECURE_SSL_HOST = _origin if _tls else None
# Programs beside the server may call it directly. A redirect would come after their key had been sent.
SECURE_REDIRECT_EXEMPT = [r"^(api/|otlp/|healthz$|metrics$)"]
SECURE_HSTS_SECONDS = 365 * 24 * 3600 if _tls else 0
# Browsers' HSTS preload list binds a whole domain for years, which is for the domain's owner to choose.
SILENCED_SYSTEM_CHECKS = ["security.W021"]

# Cookies ignore the port, so the default names would collide with any other Django site on the same host.
# With the prefix, a neighbouring subdomain cannot set them.
_prefix = "__Host-" if _tls else ""
SESSION_COOKIE_NAME = f"{_prefix}turnlight_session"
CSRF_COOKIE_NAME = f"{_prefix}turnlight_csrf"

SECURE_CSP = {
    **{name: [CSP.NONE] for name in ("default-src", "base-uri", "frame-ancestors")},
    **{name: [CSP.SELF] for name in ("script-src", "style-src", "connect-src", "form-action")},
    "img-src": [CSP.SELF, "data:"],
}
