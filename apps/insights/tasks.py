from apps.core.background import Lane, register
from apps.insights.themes.grouping import group_failures, projects_to_group

register(group_failures, due=projects_to_group, lane=Lane.MODELS)
