"""What became of the jobs that were on a fault, read from their holdings and waits."""

from collections import defaultdict
from collections.abc import Sequence

from django.db.models import TextChoices
from django.utils.translation import gettext_lazy as _
from msgspec import Struct

from dashboard.history.models import Episode, Kind
from dashboard.models import Cluster
from dashboard.sync.bulk import chunks

JOBS_AT_ONCE = 500


class Outcome(TextChoices):
    ON_IT = "on-it", _("still on it")
    STAYED = "stayed", _("stayed on it")
    MOVED = "moved", _("moved")
    RESTARTED = "restarted", _("restarted in place")
    WAITS = "waits", _("waits for a new place")
    ENDED = "ended", _("ended")


class Fate(Struct, frozen=True):
    job: str
    outcome: Outcome
    node: str = ""  # where it moved


def fates_of(row: Cluster, episodes: Sequence[Episode]) -> dict[int, list[Fate]]:
    """By the id of each fault that had a job on it."""
    faults = [one for one in episodes if one.kind == Kind.FAULT and one.detail["jobs"]]
    lives: defaultdict[str, list[Episode]] = defaultdict(list)
    for keys in chunks(sorted({key for fault in faults for key in fault.detail["jobs"]}), JOBS_AT_ONCE):
        for one in row.episodes.filter(job__in=keys, ended__gte=min(fault.began for fault in faults)).order_by(
            "began", "id"
        ):
            lives[one.job].append(one)
    return {fault.pk: [_fate(fault, key, lives[key]) for key in fault.detail["jobs"]] for fault in faults}


def _fate(fault: Episode, job: str, life: list[Episode]) -> Fate:
    def on_it(hold: Episode) -> bool:
        return hold.node == fault.node and (fault.chip is None or fault.chip in hold.detail["chips"])

    holds = [one for one in life if one.kind == Kind.HOLD and one.ended >= fault.began]
    hit = next(filter(on_it, holds), None)
    if hit is None:
        return Fate(job, Outcome.ENDED)
    if hit.ended >= fault.ended:
        return Fate(job, Outcome.ON_IT if fault.is_open else Outcome.STAYED)
    later = [one for one in holds if one.began > hit.began and one.began >= fault.began]
    # A gang's pod comes back under its name. A Deployment's has a new one.
    if new := next((one for one in later if one.name == hit.name), later[0] if later else None):
        return Fate(job, Outcome.RESTARTED) if on_it(new) else Fate(job, Outcome.MOVED, new.node)
    return Fate(job, Outcome.WAITS if any(one.kind == Kind.WAIT and one.is_open for one in life) else Outcome.ENDED)
