from apps.core.background import Lane, register
from apps.operations.watching import projects_to_digest, queue_digest
from apps.portal.alerts.digest import compose_digest


def send_digest(project_id: int) -> None:
    queue_digest(project_id, compose_digest)


register(send_digest, due=projects_to_digest, lane=Lane.LOCAL)
