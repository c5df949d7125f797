from django.core.validators import MaxValueValidator, MinValueValidator
from django.db import models

from apps.core.fields import EncryptedTextField
from apps.llm.values import DEFAULT_DAILY_BUDGET, DEFAULT_TIMEOUT_SECONDS, Kind
from apps.projects.models import Project

_PRICE = [MinValueValidator(0), MaxValueValidator(100_000)]


class ModelSettings(models.Model):
    """Without a base URL, the project uses the server's default model. Prices and limits apply to either."""

    project = models.OneToOneField(Project, models.CASCADE, related_name="model_settings")
    kind = models.CharField(max_length=20, choices=Kind, default=Kind.COMPATIBLE)
    base_url = models.CharField(max_length=2_000, blank=True, editable=False)
    name = models.CharField(max_length=200, blank=True)
    key = EncryptedTextField(blank=True)
    context_limit = models.PositiveIntegerField(
        null=True, blank=True, validators=[MinValueValidator(2_048), MaxValueValidator(100_000_000)]
    )
    timeout = models.PositiveIntegerField(
        default=DEFAULT_TIMEOUT_SECONDS, validators=[MinValueValidator(1), MaxValueValidator(600)]
    )
    input_price = models.FloatField(null=True, blank=True, validators=_PRICE, help_text="Dollars per million tokens.")
    output_price = models.FloatField(null=True, blank=True, validators=_PRICE, help_text="Dollars per million tokens.")
    daily_budget = models.PositiveBigIntegerField(
        null=True, blank=True, default=DEFAULT_DAILY_BUDGET, help_text="Tokens per UTC day; empty for no limit."
    )
    masking = models.BooleanField(default=True, help_text="Private values are hidden before text goes to the model.")

    class Meta:
        verbose_name_plural = "model settings"

    def __str__(self) -> str:
        return self.name or "The server's default model"


class KnownModel(models.Model):
    """What a model was found to accept, by a probe or by a call that it rejected."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    fingerprint = models.CharField(max_length=64)
    capabilities = models.JSONField()

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "fingerprint"], name="one_finding_per_model")]

    def __str__(self) -> str:
        return self.fingerprint[:12]


class BudgetDay(models.Model):
    """A call that a crash interrupted stays reserved for the rest of its day, since it may have been billed."""

    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField()
    spent = models.BigIntegerField(default=0)
    reserved = models.BigIntegerField(default=0)

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day"], name="one_budget_per_day")]

    def __str__(self) -> str:
        return f"Day {self.day}"


class Usage(models.Model):
    project = models.ForeignKey(Project, models.CASCADE, related_name="+", db_index=False)
    day = models.IntegerField()
    purpose = models.CharField(max_length=40)
    calls = models.BigIntegerField(default=0)
    input_tokens = models.BigIntegerField(default=0)
    output_tokens = models.BigIntegerField(default=0)
    estimated_tokens = models.BigIntegerField(default=0, help_text="Those that the server did not report.")
    unpriced_tokens = models.BigIntegerField(default=0, help_text="Those used while no prices were set.")
    cost = models.FloatField(default=0, help_text="Dollars, for the tokens that had a price.")

    class Meta:
        constraints = [models.UniqueConstraint(fields=["project", "day", "purpose"], name="one_usage_per_purpose")]
        verbose_name_plural = "usage"

    def __str__(self) -> str:
        return f"{self.purpose} on day {self.day}"
