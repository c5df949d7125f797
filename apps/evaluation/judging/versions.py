import time

from django.db.models import Max

from apps.evaluation.judges.asking import Bench
from apps.evaluation.models import JudgeVersion


def version_of(bench: Bench) -> JudgeVersion:
    """A version begins with its first verdict. Call under the project's lock."""
    versions = JudgeVersion.objects.filter(project_id=bench.project_id)
    return versions.filter(fingerprint=bench.fingerprint).only("pk").first() or versions.create(
        project_id=bench.project_id,
        number=(versions.aggregate(last=Max("number"))["last"] or 0) + 1,
        fingerprint=bench.fingerprint,
        model=bench.model.name,
        created_at=time.time(),
        **bench.rubric,
    )
