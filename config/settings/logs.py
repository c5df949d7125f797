from config.settings.environment import env

_level = env.choice("TURNLIGHT_LOG_LEVEL", "warning", "info", "error").upper()
_format = env.choice("TURNLIGHT_LOG_FORMAT", "text", "json")
LOGGING = {
    "version": 1,
    "disable_existing_loggers": False,
    "formatters": {"text": {"()": "config.logs.TextFormatter"}, "json": {"()": "config.logs.JsonFormatter"}},
    "filters": {"outages": {"()": "config.logs.QuietOutages"}},
    "handlers": {"stderr": {"class": "logging.StreamHandler", "formatter": _format, "filters": ["outages"]}},
    # Libraries say too much below a warning: the HTTP client names every URL, and a webhook's is a secret.
    "root": {"handlers": ["stderr"], "level": "ERROR" if _level == "ERROR" else "WARNING"},
    "loggers": {
        "apps": {"level": _level},
        "django": {"handlers": [], "level": "NOTSET"},
        # Refused requests are the caller's to see.
        "django.request": {"level": "ERROR"},
        # Whatever needed the connection reports the outage.
        "psycopg": {"level": "ERROR"},
    },
}
