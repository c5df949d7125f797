from apps.core.background import Lane, register
from apps.privacy.purging.passes import due_purges, run_purge

register(run_purge, due=due_purges, lane=Lane.LOCAL)
