"""The JSON of clusters and their rows. Nodes and chips are stored in the allocator's shape, and served as stored."""

from typing import Any

from rest_framework import serializers

from allocator.model.reason import Json, Reason
from dashboard.models import Chip, Cluster, Fault, Job, Node


def reworded(reasons: list[Json]) -> list[Json]:
    return [Reason.from_dict(reason).as_dict() for reason in reasons]


class ClusterSerializer(serializers.ModelSerializer[Cluster]):
    sync_error = serializers.CharField(
        allow_blank=True, help_text="What keeps the data from being current. Empty when nothing does."
    )
    stale = serializers.BooleanField(source="is_stale", help_text="A live cluster that has fallen out of step.")
    missing = serializers.DictField(
        child=serializers.CharField(), help_text='Kinds that are not read, each "absent" or "forbidden".'
    )
    problems = serializers.SerializerMethodField(help_text="Unreadable objects that concern no single node.")

    class Meta:
        model = Cluster
        fields = ("name", "source", "synced_at", "sync_error", "stale", "revision", "missing", "problems")

    def get_problems(self, cluster: Cluster) -> list[dict[str, Any]]:
        return reworded(cluster.problems)


class NodeSerializer(serializers.BaseSerializer[Node]):
    def to_representation(self, instance: Node) -> Json:
        return {**instance.data, "problems": reworded(instance.data["problems"])}


class ChipSerializer(serializers.BaseSerializer[Chip]):
    def to_representation(self, instance: Chip) -> Json:
        return {"node": instance.node, "product": instance.product, "mark": instance.mark, **instance.data}


class FaultSerializer(serializers.ModelSerializer[Fault]):
    jobs = serializers.ListField(child=serializers.CharField(), help_text="On the chip, or else on the node.")

    class Meta:
        model = Fault
        exclude = ("id", "cluster", "job_count")


class JobSerializer(serializers.ModelSerializer[Job]):
    class Meta:
        model = Job
        exclude = ("id", "cluster", "revision", "digest")
