from apps.core.background import Lane, register
from apps.evaluation.figures.rollups import refresh_settled_day, settled_days

register(refresh_settled_day, due=settled_days, lane=Lane.LOCAL)
