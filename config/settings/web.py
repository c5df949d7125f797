"""What the server accepts from browsers and proxies."""

from config.settings.environment import env

DEBUG = False
ALLOWED_HOSTS = [*env.list("TURNLIGHT_ALLOWED_HOSTS", default=[]), "localhost", "127.0.0.1", "[::1]"]
CSRF_TRUSTED_ORIGINS = [f"https://{host}" for host in env.list("TURNLIGHT_ALLOWED_HOSTS", default=[]) if host != "*"]
DATA_UPLOAD_MAX_MEMORY_SIZE = 10 * 2**20

# Cookies ignore the port, so the default names would collide with any other Django site on the same host.
SESSION_COOKIE_NAME = "turnlight_session"
CSRF_COOKIE_NAME = "turnlight_csrf"
