"""Drafts of HAMi's templates. Ringside never writes them to a cluster."""

from django.core.validators import MinValueValidator, RegexValidator
from django.db import models
from django.utils.translation import gettext_lazy as _

from allocator.model.catalogue import Template
from dashboard.models import Cluster

PLAIN_NAME = RegexValidator(r"\A[A-Za-z0-9][A-Za-z0-9_.-]*\Z", _("Use letters, digits, dots, hyphens and underscores."))


class DraftSet(models.Model):
    """All the templates that one chip model would have."""

    word = models.CharField(_("chip model"), max_length=100)
    cluster = models.ForeignKey(
        Cluster,
        models.CASCADE,
        null=True,
        blank=True,
        related_name="draft_sets",
        verbose_name=_("cluster"),
        help_text=_("Leave it empty for every cluster that has no set of its own for this model."),
    )
    updated_at = models.DateTimeField(_("changed"), auto_now=True)

    class Meta:
        ordering = ("word", "pk")
        verbose_name = _("set of draft templates")
        verbose_name_plural = _("vNPU templates")
        constraints = (
            models.UniqueConstraint(fields=("word", "cluster"), name="one_set_a_cluster"),
            models.UniqueConstraint(
                fields=("word",),
                condition=models.Q(cluster=None),
                name="one_general_set",
                violation_error_message=_("This model already has a set for every cluster. Edit that one."),
            ),
        )

    def __str__(self) -> str:
        return f"{self.word} ({self.cluster})" if self.cluster else self.word

    @property
    def templates(self) -> tuple[Template, ...]:
        return tuple(draft.template for draft in self.drafts.all())


class Draft(models.Model):
    draft_set = models.ForeignKey(DraftSet, models.CASCADE, related_name="drafts")
    name = models.CharField(_("name"), max_length=63, validators=[PLAIN_NAME])
    memory_mb = models.PositiveIntegerField(_("memory (MB)"), validators=[MinValueValidator(1)])
    cores = models.PositiveSmallIntegerField(_("AI cores"), validators=[MinValueValidator(1)])
    cpus = models.PositiveSmallIntegerField(_("AI CPUs"), default=0)

    class Meta:
        ordering = ("memory_mb", "name")
        verbose_name = _("draft template")
        verbose_name_plural = _("draft templates")

    def __str__(self) -> str:
        return self.name

    @property
    def template(self) -> Template:
        return Template(self.name, self.memory_mb, self.cores, self.cpus)
