from apps.core.background import Lane, register
from apps.imports.runner import due_sources, run_source


def import_received(source_id: int) -> None:
    run_source(source_id)


def import_from_provider(source_id: int) -> None:
    run_source(source_id)


register(import_received, due=lambda: due_sources(pulled=False), lane=Lane.LOCAL)
register(import_from_provider, due=lambda: due_sources(pulled=True), lane=Lane.PROVIDERS)
