from apps.evaluation.models import Origin
from apps.projects.models import Project


def is_made_up(project: Project) -> bool:
    """Whether the project began with the demo's scripted outcomes, whatever it has been renamed to."""
    origins = project.sessions.filter(has_outcome=True).order_by("dated_at").values_list("outcome__origin", flat=True)
    return origins.first() == Origin.SCRIPTED
