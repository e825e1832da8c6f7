"""GET vnpu-templates/."""

from itertools import chain
from typing import Any

from django.urls import path
from drf_spectacular.utils import extend_schema
from rest_framework import serializers
from rest_framework.generics import ListAPIView

from allocator.model.reason import Json
from dashboard.vnpu.catalogue import HAMI, MINDCLUSTER, Difference, Origin, hami_listings, mindcluster_listings


class TemplateFilters(serializers.Serializer[Json]):
    scheduler = serializers.ChoiceField((HAMI, MINDCLUSTER), required=False)
    model = serializers.CharField(required=False, help_text="Ascend910B3 for HAMi, 910B3 for MindCluster.")
    origin = serializers.ChoiceField(Origin.values, required=False)
    cluster = serializers.CharField(required=False, allow_null=True)


class TemplateSerializer(TemplateFilters):
    name = serializers.CharField()
    memory_mb = serializers.IntegerField()
    cores = serializers.IntegerField(help_text="AI cores.")
    cpus = serializers.IntegerField(help_text="AI CPUs; 0 where the source states none.")
    dvpp = serializers.CharField(help_text='Whether it takes the media engines: "yes", "no", or "null" to share them.')
    difference = serializers.ChoiceField(
        (Difference.SAME.value, Difference.ADDED.value, Difference.CHANGED.value),
        help_text="A cluster's from the built-in template of its name; a draft from the one that it would replace.",
    )


@extend_schema(tags=["hardware"], parameters=[TemplateFilters])
class Templates(ListAPIView[Any]):
    """vNPU templates by chip model: the built-in ones, each cluster's own, and the drafts."""

    serializer_class = TemplateSerializer
    filter_backends = ()

    def get_queryset(self) -> list[Json]:  # type: ignore[override]
        filters = TemplateFilters(data=self.request.query_params)
        filters.is_valid(raise_exception=True)
        rows = (
            {
                "scheduler": listing.scheduler,
                "model": listing.model,
                "origin": listing.origin,
                "cluster": listing.cluster.name if listing.cluster else None,
                "difference": difference,
                **{field: getattr(template, field) for field in ("name", "memory_mb", "cores", "cpus", "dvpp")},
            }
            for listing in chain(*hami_listings().values(), mindcluster_listings())
            for template, difference in listing.compared().values()
            if difference is not Difference.REMOVED
        )
        wanted = {field: value for field, value in filters.validated_data.items() if value}
        return [row for row in rows if wanted.items() <= row.items()]


urlpatterns = [path("vnpu-templates/", Templates.as_view(), name="vnpu-templates")]
