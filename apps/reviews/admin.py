from django.contrib import admin

from apps.core.admin_base import LargeTableAdmin
from apps.reviews.models import Label


@admin.register(Label)
class LabelAdmin(LargeTableAdmin):
    columns = ("id", "project", "session", "answer", "reviewer", "is_scripted", "is_hand_picked", "changed_at")
    list_filter = ("project", "answer")
