from apps.core.background import Lane, register
from apps.operations.notices.delivery import deliver, due_deliveries
from apps.operations.watching import check_project, projects_to_check

register(check_project, due=projects_to_check, lane=Lane.LOCAL)
register(deliver, due=due_deliveries, lane=Lane.PROVIDERS)
