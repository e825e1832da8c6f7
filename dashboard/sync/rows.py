"""The writes that bring a cluster's rows into step. They are prepared first, so that the transaction is short."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import TypeVar

from django.db.models import Model
from django.utils import timezone

from allocator.model.cluster import Cluster
from allocator.model.workload import Workload
from dashboard import models
from dashboard.sync.derive import job_fields, node_fields

T = TypeVar("T")
Write = Callable[[], object]

NODES_AT_ONCE = 200
JOBS_AT_ONCE = 1000
LAYOUT = ("product", "model", "fabric", "group_size", "chips")
FAULT_IDENTITY = ("node", "chip", "scope", "code", "part")


def chunks(items: Sequence[T], size: int) -> Iterator[Sequence[T]]:
    return (items[start : start + size] for start in range(0, len(items), size))


def upsert(rows: Sequence[Model], key: str, only: Sequence[str] = ()) -> None:
    """Insert rows of one model, or overwrite those that have their cluster and key."""
    if rows:
        model = type(rows[0])
        fields = only or [field.name for field in model._meta.fields if field.name not in ("id", "cluster", key)]
        manager = model._default_manager
        manager.bulk_create(rows, update_conflicts=True, unique_fields=("cluster", key), update_fields=fields)


class Rows:
    """Remembers a digest of each stored row, and so writes only those that differ."""

    def __init__(self, row: models.Cluster) -> None:
        self.row = row
        self.nodes = {name: tuple(rest) for name, *rest in row.nodes.values_list("name", "digest", *LAYOUT)}
        self.jobs = dict(row.jobs.values_list("key", "digest"))
        self.layout_revision = row.layout_revision

    def for_nodes(self, cluster: Cluster, names: Sequence[str], revision: int) -> Write | None:
        own = {"cluster_id": self.row.pk}
        nodes, chips, faults, gone = [], [], [], []
        for name in names:
            was = self.nodes.pop(name, ())
            if name in cluster.nodes:
                node, node_chips, node_faults = node_fields(cluster.nodes[name], cluster.settings)
                self.nodes[name] = tuple(node[field] for field in ("digest", *LAYOUT))
                if self.nodes[name] != was:
                    nodes.append(models.Node(**own, **node, revision=revision))
                    chips += [models.Chip(**own, **chip) for chip in node_chips]
                    faults += [models.Fault(**own, **fault) for fault in node_faults]
            elif was:
                gone.append(name)
            if self.nodes.get(name, ())[1:] != was[1:]:
                self.layout_revision = revision
        self._date(faults)
        return partial(self._write_nodes, nodes, chips, faults, gone) if nodes or gone else None

    def for_jobs(self, workloads: Mapping[str, Workload | None], keys: Sequence[str], revision: int) -> Write | None:
        jobs, gone = [], []
        for key in keys:
            was = self.jobs.pop(key, None)
            if workload := workloads.get(key):
                job = job_fields(workload)
                self.jobs[key] = job["digest"]
                if job["digest"] != was:
                    jobs.append(models.Job(cluster_id=self.row.pk, **job, revision=revision))
            elif was is not None:
                gone.append(key)
        return partial(self._write_jobs, jobs, gone) if jobs or gone else None

    def _date(self, faults: list[models.Fault]) -> None:
        """A fault that was there before keeps the time at which it was first seen."""
        earlier = self.row.faults.filter(node__in={fault.node for fault in faults})
        seen = {tuple(identity): at for at, *identity in earlier.values_list("seen_at", *FAULT_IDENTITY)}
        now = timezone.now()
        for fault in faults:
            fault.seen_at = seen.get(tuple(getattr(fault, field) for field in FAULT_IDENTITY), now)

    def _write_nodes(
        self, nodes: list[models.Node], chips: list[models.Chip], faults: list[models.Fault], gone: list[str]
    ) -> None:
        names = gone + [node.name for node in nodes]
        self.row.nodes.filter(name__in=gone).delete()
        self.row.chips.filter(node__in=names).delete()
        self.row.faults.filter(node__in=names).delete()
        upsert(nodes, "name")
        models.Chip.objects.bulk_create(chips)
        models.Fault.objects.bulk_create(faults)

    def _write_jobs(self, jobs: list[models.Job], gone: list[str]) -> None:
        self.row.jobs.filter(key__in=gone).delete()
        upsert(jobs, "key")
