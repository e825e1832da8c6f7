"""Changes to the jobs in a cluster, each named as namespace/name."""

from allocator.model.reason import Code, Reason
from allocator.model.words import gettext_noop as _
from allocator.whatif.changes.base import Change, Draft

ENDS = Code("change-remove-job", _("The job {job} ends."))
RESTARTED = Code("change-restart-job", _("The job {job} is restarted."))


class RemoveJob(Change, frozen=True):
    job: str

    def describe(self) -> Reason:
        return ENDS(job=self.job)

    def make(self, draft: Draft) -> None:
        key = draft.workload(self.job).key
        draft.cluster = draft.cluster.without_job(key)
        draft.restarts.pop(key, None)
        draft.drained = {name: pod for name, pod in draft.drained.items() if pod.job != key}


class RestartJob(Change, frozen=True):
    """All its pods are made again and the scheduler places them. If it finds no room, they wait."""

    job: str

    def describe(self) -> Reason:
        return RESTARTED(job=self.job)

    def make(self, draft: Draft) -> None:
        draft.restart(self.job, self.describe())
