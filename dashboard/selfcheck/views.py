from django import forms
from django.db.models import Q
from django.http import HttpRequest, HttpResponse, JsonResponse
from django.shortcuts import get_object_or_404, render
from django.utils.http import content_disposition_header

from dashboard.models import Cluster
from dashboard.selfcheck.cases import export
from dashboard.selfcheck.models import OUTCOMES
from dashboard.views.base import paged


class Filters(forms.Form):
    outcome = forms.ChoiceField(choices=OUTCOMES.items(), required=False)
    scheduler = forms.CharField(required=False)
    policy = forms.CharField(required=False)


def accuracy(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    filters = Filters(request.GET)
    filters.is_valid()
    chosen = {field: value for field, value in filters.cleaned_data.items() if value}
    checks = cluster.checks.filter(**chosen).defer("evidence").annotate(has_case=Q(evidence__isnull=False))
    context = {
        "cluster": cluster,
        "rate": cluster.checks.rate(),
        "policies": cluster.checks.rates_by_policy(),
        "chosen": chosen,
        "page": paged(request, checks),
    }
    return render(request, "selfcheck/accuracy.html", context)


def case(request: HttpRequest, cluster: Cluster, number: int) -> HttpResponse:
    found = export(get_object_or_404(cluster.checks.exclude(evidence=None), pk=number))
    disposition = content_disposition_header(True, f"{found['id']}.jsonl")
    return JsonResponse(found, headers={"Content-Disposition": disposition})
