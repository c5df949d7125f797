import gc

from django.apps import AppConfig
from django.core import checks
from django.urls import register_converter

from apps.core.ids import IdConverter
from apps.core.proxy import check_deployment


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        register_converter(IdConverter, "id")
        checks.register(check_deployment, checks.Tags.security, deploy=True)
        # A batch of decoded records is tens of thousands of containers and no cycles. At Python's default of 700,
        # the collector would search them over and over; far above this, spent HTTP responses would pile up.
        gc.set_threshold(20_000)
