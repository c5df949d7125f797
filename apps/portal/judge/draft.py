"""The judge's settings as a person is editing them, and what saving them would do."""

from copy import copy
from functools import cached_property
from typing import Any

from django.db import transaction

from apps.core.background import wake
from apps.core.errors import Conflict
from apps.core.hashing import digest
from apps.evaluation import configuration
from apps.evaluation.judges.asking import Bench
from apps.evaluation.judging.estimates import CostEstimate, estimate_backlog
from apps.evaluation.models import JudgeVersion
from apps.llm import services as llm
from apps.llm.values import Model
from apps.portal.judge.forms import ModelForm, RubricForm
from apps.projects.models import Project
from apps.projects.services import lock_project


class Draft:
    """With no data, the settings as they are saved."""

    def __init__(self, project: Project, data: Any = None) -> None:
        self.project = project
        chosen, self._rubric = llm.settings_of(project), configuration.settings_of(project.pk)
        self.saved_model = llm.model_from(chosen)
        self.model_form = ModelForm(data, instance=chosen)
        self.rubric_form = RubricForm(data, instance=self._rubric)
        self.stored = digest([self.model_form.initial, self.rubric_form.initial])
        self.seen = self.stored if data is None else data.get("seen", "")
        """Identifies the settings that the form was first filled from."""

    def is_valid(self) -> bool:
        return all([self.model_form.is_valid(), self.rubric_form.is_valid()])

    @cached_property
    def model(self) -> Model | None:
        return llm.model_from(self.model_form.instance)

    def bench(self, model: Model) -> Bench:
        rubric = copy(self._rubric)
        for name, value in self.rubric_form.changes.items() if self.rubric_form.is_valid() else ():
            setattr(rubric, name, value)
        return Bench(model, rubric)

    @cached_property
    def changes_version(self) -> bool:
        """Whether verdicts exist, and the judge that saving sets up is not the one in effect."""
        if not (self.model and JudgeVersion.objects.filter(project=self.project).exists()):
            return False
        saved = self.saved_model and Bench(self.saved_model, self._rubric).fingerprint
        return saved != self.bench(self.model).fingerprint

    @cached_property
    def backlog(self) -> CostEstimate | None:
        """What a first model would start on."""
        if self.saved_model:
            return None
        typed = self.model_form.instance
        limits = {name: getattr(typed, name) for name in ("input_price", "output_price", "daily_budget")}
        estimate = estimate_backlog(self.project.pk, self.bench(self.model or Model(base_url="", name="", **limits)))
        return estimate if estimate.sessions else None


@transaction.atomic
def save_draft(project: Project, data: Any) -> Draft:
    """Saves nothing unless the draft is valid. Raises `Conflict` if the settings have changed since it was begun."""
    lock_project(project.pk)
    draft = Draft(project, data)
    if draft.is_valid():
        if draft.seen != draft.stored:
            raise Conflict("Someone else changed these settings. Reload the page, then make your change again.")
        llm.save_settings(draft.model_form.instance)
        configuration.update_settings(project.pk, **draft.rubric_form.changes)
        wake()
    return draft
