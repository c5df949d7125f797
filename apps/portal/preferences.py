"""What a browser remembers between visits: the theme and the last project."""

from collections.abc import Callable

from django.conf import settings
from django.http import HttpRequest, HttpResponse

from apps.core.times import DAY

THEMES = {"": "System", "light": "Light", "dark": "Dark"}
THEME_COOKIE = "turnlight_theme"
PROJECT_COOKIE = "turnlight_project"

View = Callable[[HttpRequest], HttpResponse]


def remember(response: HttpResponse, cookie: str, value: str) -> None:
    response.set_cookie(
        cookie, value, max_age=365 * DAY, httponly=True, samesite="Lax", secure=settings.SESSION_COOKIE_SECURE
    )


def middleware(get_response: View) -> View:
    def with_preferences(request: HttpRequest) -> HttpResponse:
        theme = request.COOKIES.get(THEME_COOKIE, "")
        request.theme = theme if theme in THEMES else ""  # type: ignore[attr-defined]
        response = get_response(request)
        project = getattr(request, "project", None)
        if project and project.slug != request.COOKIES.get(PROJECT_COOKIE):
            remember(response, PROJECT_COOKIE, project.slug)
        return response

    return with_preferences
