"""Which trace to replay, and under which choices."""

from typing import Any

from django import forms
from django.db.models import Min
from django.utils.translation import gettext_lazy as _

from allocator.model.errors import InputError
from allocator.model.reason import Json
from allocator.model.words import printable
from allocator.readers.trace import TRACE, read_trace
from allocator.whatif.changes.growth import MOST_NODES
from dashboard.models import Cluster
from dashboard.vnpu.drafts import draft_changes
from planner.models import Scenario

SCENARIOS_OFFERED = 8
PACKINGS = {"binpack": _("Binpack"), "spread": _("Spread")}


class ReplayForm(forms.Form):
    trace = forms.FileField(label=_("A CSV file, up to 20 MB"), widget=forms.FileInput({"accept": ".csv,.tsv,.txt"}))
    empty = forms.BooleanField(label=_("Start from an empty cluster"), required=False, initial=True)
    fill = forms.BooleanField(label=_("Fill the cluster: jobs arrive in order and never leave"), required=False)

    packings = forms.MultipleChoiceField(choices=PACKINGS, required=False, widget=forms.CheckboxSelectMultiple)
    drafts = forms.BooleanField(label=_("The draft vNPU templates"), required=False)
    scenarios = forms.ModelMultipleChoiceField(
        Scenario.objects.none(), label=_("Saved scenarios"), required=False, widget=forms.CheckboxSelectMultiple
    )
    count = forms.IntegerField(label=_("More nodes"), min_value=1, max_value=MOST_NODES, required=False)
    like = forms.ChoiceField(label=_("Of the product"), required=False)

    def __init__(self, row: Cluster, *given: Any) -> None:
        super().__init__(*given)
        kinds = row.nodes.with_npus().values_list("product", "model").annotate(Min("name")).order_by("product", "model")
        self.products = {name: " · ".join(filter(None, (product, model))) for product, model, name in kinds}
        self.fields["like"].choices = self.products  # type: ignore[attr-defined]
        recent = row.scenarios.exclude(name="").values_list("pk", flat=True)[:SCENARIOS_OFFERED]
        self.fields["scenarios"].queryset = row.scenarios.filter(pk__in=list(recent))  # type: ignore[attr-defined]
        self.draft_changes = draft_changes(row)
        self.can_pack = row.nodes.filter(data__plugins__icontains="hami").exists()

    def clean_trace(self) -> tuple[str, bytes]:
        upload = self.cleaned_data["trace"]
        name, data = printable(upload.name or ""), upload.read(TRACE.size + 1)
        try:
            read_trace(data, name)
        except InputError as error:
            raise forms.ValidationError(str(error)) from error
        return name, data

    def clean(self) -> None:
        if self.cleaned_data.get("count") and not self.cleaned_data.get("like"):
            self.add_error("like", _("Choose the product of the new nodes."))

    def choices(self) -> list[Json]:
        """Each has a `name`, and says how its cluster is made."""
        asked = self.cleaned_data
        found: list[Json] = [{"name": str(PACKINGS[one]), "packing": one} for one in dict.fromkeys(asked["packings"])]
        if asked["drafts"]:
            found.append({"name": str(_("Draft templates")), "changes": self.draft_changes})
        if asked["count"]:
            name = _("%(count)s more of %(product)s") % {
                "count": asked["count"],
                "product": self.products[asked["like"]],
            }
            more = {"type": "add-nodes", "like": asked["like"], "count": asked["count"]}
            found.append({"name": name, "changes": [more]})
        return found + [{"name": one.name, "scenario": str(one.pk)} for one in asked["scenarios"]]
