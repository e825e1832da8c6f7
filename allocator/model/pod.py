"""A pod in the cluster, and the chips that it holds."""

from enum import StrEnum

from msgspec import Struct

from allocator.model.hints import NO_HINTS, Hints
from allocator.model.spec import Labels, PodSpec


class Ledger(StrEnum):
    """Whose record a claim comes from. Each scheduler sees only its own."""

    MINDCLUSTER = "mindcluster"
    HAMI = "hami"


class Claim(Struct, frozen=True, cache_hash=True):
    """One container's hold on one chip: all of it, a template's worth, or a soft share."""

    chip: int
    ledger: Ledger = Ledger.MINDCLUSTER
    template: str | None = None
    memory_mb: int | None = None
    core_percent: int | None = None
    soft: bool = False
    share_policy: str | None = None
    core_group: int | None = None  # of a dynamic vNPU, once the device plugin has made it
    confirmed: bool = True  # False while the device plugin has yet to serve the pod
    container: int = 0  # its place in HAMi's ledger
    init: bool = False

    @property
    def whole(self) -> bool:
        return self.template is None and not self.soft


class Owner(Struct, frozen=True):
    """The workload that a pod or PodGroup belongs to. A pod with no controller owns itself, with the kind Pod."""

    kind: str
    name: str
    api_version: str = ""


class Remark(Struct, frozen=True):
    """The scheduler's own words on why something waits."""

    source: str  # "pod", "podgroup", "event" or "clusterd"
    reason: str
    message: str
    at: float | None = None


class Pod(Struct, frozen=True):
    namespace: str
    name: str
    owner: Owner
    spec: PodSpec
    labels: Labels
    hints: Hints = NO_HINTS
    node: str | None = None
    phase: str = "Running"
    group: str | None = None  # its PodGroup
    queue: str | None = None  # that PodGroup's queue, if the PodGroup exists
    role: str = ""
    claims: tuple[Claim, ...] = ()
    assigned: tuple[int, ...] | None = None  # the scheduler's choice, kept where the device plugin's differs
    created_at: float | None = None  # all times are seconds since 1970
    deleted_at: float | None = None
    initialised: bool = False  # every init container has exited with 0
    crashed: bool = False  # a container's previous run exited with an error
    remark: Remark | None = None
    planned: bool = False  # placed by Ringside; if it has no claims, the kubelet has yet to pick its chips

    @property
    def key(self) -> str:
        return f"{self.namespace}/{self.name}"

    @property
    def job(self) -> str:
        return f"{self.namespace}/{self.owner.name}"

    @property
    def finished(self) -> bool:
        return self.phase in ("Succeeded", "Failed")

    @property
    def terminating(self) -> bool:
        return self.deleted_at is not None

    @property
    def live_claims(self) -> list[Claim]:
        """An init container gives its chips back when it exits."""
        return [claim for claim in self.claims if not (claim.init and self.initialised)]
