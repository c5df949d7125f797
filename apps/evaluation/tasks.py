from apps.core.background import Lane, register
from apps.evaluation.figures.rollups import refresh_settled_day, settled_days
from apps.evaluation.judging.jobs import finish_job, jobs_to_finish
from apps.evaluation.judging.queue import free_seats, judge_some
from apps.evaluation.judging.sampling import projects_with_unsampled, skip_unsampled
from apps.evaluation.judging.shadows import projects_with_new_shadows, queue_comparisons

register(refresh_settled_day, due=settled_days, lane=Lane.LOCAL)
register(skip_unsampled, due=projects_with_unsampled, lane=Lane.LOCAL)
register(queue_comparisons, due=projects_with_new_shadows, lane=Lane.LOCAL)
register(finish_job, due=jobs_to_finish, lane=Lane.LOCAL)
register(judge_some, due=free_seats, lane=Lane.MODELS)
