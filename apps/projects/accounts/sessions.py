from django.contrib.auth import login
from django.contrib.auth.models import User
from django.http import HttpRequest


def sign_in(request: HttpRequest, user: User) -> None:
    """For someone who has proved who they are by a link or a provider, and so passed through no backend."""
    login(request, user, backend="django.contrib.auth.backends.ModelBackend")
