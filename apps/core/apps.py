import gc

from django.apps import AppConfig
from django.urls import register_converter

from apps.core.ids import IdConverter


class CoreConfig(AppConfig):
    name = "apps.core"

    def ready(self) -> None:
        register_converter(IdConverter, "id")
        # A batch of decoded records is a few hundred thousand containers and no cycles. At Python's default of 700,
        # the collector would search them over and over.
        gc.set_threshold(200_000)
