from django import forms
from django.contrib import admin

from dashboard.utilisation.models import Prometheus


class PrometheusForm(forms.ModelForm[Prometheus]):
    class Meta:
        model = Prometheus
        fields = ("cluster", "address", "node_label", "only", "authorization")
        widgets = {"authorization": forms.PasswordInput(attrs={"autocomplete": "new-password"})}

    def clean_authorization(self) -> str:
        """A stored secret is never sent to a new address."""
        kept = "" if "address" in self.changed_data else self.instance.authorization
        return str(self.cleaned_data["authorization"] or kept)


@admin.register(Prometheus)
class PrometheusAdmin(admin.ModelAdmin[Prometheus]):
    form = PrometheusForm
    list_display = ("cluster", "address", "node_label")
