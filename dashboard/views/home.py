"""The way in, and the poll by which an open page learns that its cluster has changed."""

from django.http import HttpRequest, HttpResponse
from django.shortcuts import redirect, render
from django.views.decorators.cache import never_cache

from dashboard.models import Cluster
from dashboard.views.base import before_sync


def home(request: HttpRequest) -> HttpResponse:
    if first := Cluster.objects.first():
        return redirect("fleet", first.name)
    return render(request, "dashboard/first_run.html")


@before_sync
@never_cache
def pulse(request: HttpRequest, cluster: Cluster) -> HttpResponse:
    return render(request, "dashboard/_pulse.html", {"cluster": cluster})
