from django.contrib import admin

from apps.privacy.models import Erasure, Purge
from apps.projects.admin import ProjectRowAdmin


@admin.register(Erasure)
class ErasureAdmin(ProjectRowAdmin):
    columns = ("id", "project", "subject", "step", "sessions", "messages", "created_at", "finished_at")
    list_filter = ("project", "subject", "step")


@admin.register(Purge)
class PurgeAdmin(ProjectRowAdmin):
    columns = ("project", "stage", "due_at", "finished_at")
