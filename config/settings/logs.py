from config.settings.environment import env


def _choice(variable: str, *choices: str) -> str:
    if (given := env.str(variable, "").lower() or choices[0]) not in choices:
        raise SystemExit(f"{variable} must be one of: {', '.join(choices)}.")
    return given


_level = _choice("TURNLIGHT_LOG_LEVEL", "warning", "info", "error").upper()
_format = _choice("TURNLIGHT_LOG_FORMAT", "text", "json")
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
