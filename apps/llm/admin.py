from django.contrib import admin

from apps.llm.models import BudgetDay, KnownModel, ModelSettings, Usage
from apps.projects.admin import ProjectRowAdmin


@admin.register(ModelSettings)
class ModelSettingsAdmin(ProjectRowAdmin):
    columns = ("project", "kind", "name", "base_url", "daily_budget")
    search_fields = ("project__name", "name", "base_url")
    list_filter = ("project", "kind")


@admin.register(KnownModel)
class KnownModelAdmin(ProjectRowAdmin):
    columns = ("id", "project", "capabilities")


@admin.register(BudgetDay)
class BudgetDayAdmin(ProjectRowAdmin):
    columns = ("day", "project", "spent", "reserved")


@admin.register(Usage)
class UsageAdmin(ProjectRowAdmin):
    columns = ("day", "project", "purpose", "calls", "input_tokens", "output_tokens", "unpriced_tokens", "cost")
    search_fields = ("project__name", "purpose")
    list_filter = ("project", "purpose")
