"""What django-axes is told about counting wrong passwords."""

from ipaddress import IPv6Address, ip_address, ip_network
from typing import Any

from axes.attempts import get_cool_off_threshold
from axes.handlers.database import AxesDatabaseHandler
from axes.models import AccessAttempt
from django.db.models import Sum
from django.http import HttpRequest

ACCOUNTS_PER_CLIENT = 10


def client_of(request: HttpRequest) -> str | None:
    """An IPv6 subscriber has a whole /64 to choose from, so that counts as one address."""
    try:
        address = ip_address(request.META.get("REMOTE_ADDR", "").partition("%")[0])
    except ValueError:
        return None
    if isinstance(address, IPv6Address):
        return str(address.ipv4_mapped or ip_network((address, 64), strict=False).network_address)
    return str(address)


class Handler(AxesDatabaseHandler):
    def get_failures(self, request: Any, credentials: dict[str, Any] | None = None) -> int:
        """Trying a few passwords on many accounts also ends in a lock, at ten times one account's limit."""
        recent = AccessAttempt.objects.filter(
            ip_address=request.axes_ip_address, attempt_time__gte=get_cool_off_threshold(request)
        )
        on_any_account = recent.aggregate(total=Sum("failures_since_start", default=0))["total"]
        return max(super().get_failures(request, credentials), on_any_account // ACCOUNTS_PER_CLIENT)
