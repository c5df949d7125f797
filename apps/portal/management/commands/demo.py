from django.urls import reverse

from apps.portal.demo.services import ensure_demo
from apps.portal.management.commands import serve


class Command(serve.Command):
    help = "Serve with a project of made-up support conversations. Their outcomes are scripted; no model is called."

    def prepare(self) -> str:
        super().prepare()
        self.stdout.write("Preparing a month of made-up conversations...")
        self.stdout.flush()
        return reverse("dashboard", args=[ensure_demo().slug])
