"""HAMi's webhook: what each container ends up asking for, and the pods that it refuses."""

from msgspec import Struct

from allocator.model.hints import SOFT_MODE
from allocator.model.job import Role
from allocator.model.pod import Claim, Ledger
from allocator.model.reason import Cause, Code, Reason
from allocator.model.reports import HamiDevice, HamiLoad
from allocator.model.settings import HamiModel
from allocator.model.spec import Container
from allocator.model.words import gettext_noop as _
from allocator.schedulers.hami.templates import round_memory

PAIRED_MODEL = "Ascend910C"
INT32_MAX = 2**31 - 1


def _refusal(name: str, template: str) -> Code:
    return Code(name, template, cause=Cause.MISMATCH)


ODD_COUNT = _refusal(
    "hami-odd-count", _("Container {container} asks for {count} chips, but 910C chips come in pairs: ask for 1 or 2n.")
)
CORES_NEED_SOFT = _refusal(
    "hami-cores-need-soft-split",
    _("Container {container} asks for {resource}, which needs the annotation huawei.com/vnpu-mode: hami-core."),
)
TOO_MUCH_MEMORY = _refusal(
    "hami-memory-above-chip",
    _("Container {container} asks for {asked} MB, but {model} chips have {limit} MB. Write MB as a plain number."),
)
SEVERAL_SLICES = _refusal(
    "hami-several-slices",
    _("Container {container} asks for {count} slices, but a container gets either one slice or whole chips."),
)
NO_LIMIT = _refusal(
    "hami-no-limit", _("Container {container} names {resource} only under requests, and Kubernetes needs it in limits.")
)
PRIVILEGED = _refusal(
    "hami-privileged", _("HAMi refuses the pod, because container {container} is privileged and would see every chip.")
)
NODE_NAMED = _refusal(
    "hami-node-named", _("HAMi refuses a pod that sets nodeName: select {node} by its label instead.")
)


class Ask(Struct, frozen=True, cache_hash=True):
    """What one container asks of each of its chips."""

    model: HamiModel
    count: int
    memory_mb: int | None  # None: all that the chip has
    cores: int = 0
    template: str | None = None
    soft: bool = False
    written_mb: int | None = None  # the manifest's figure
    container: int = 0  # its place in the ledger
    init: bool = False
    doubled: bool = False  # the manifest asks for one chip

    @property
    def paired(self) -> bool:
        """HAMi gives it whole modules only."""
        return self.model.word == PAIRED_MODEL and self.count > 1

    def memory_on(self, chip: HamiDevice) -> int:
        return chip.memory_mb if self.memory_mb is None else self.memory_mb

    def added_to(self, load: HamiLoad, chip: HamiDevice, cores: int) -> HamiLoad:
        return HamiLoad(load.slots + 1, load.memory_mb + self.memory_on(chip), load.cores + cores)

    def claim(self, chip: HamiDevice, cores: int) -> Claim:
        return Claim(
            chip.index,
            Ledger.HAMI,
            self.template,
            self.memory_on(chip),
            cores or None,
            self.soft,
            container=self.container,
            init=self.init,
        )


def admit(role: Role, models: tuple[HamiModel, ...], webhook: bool) -> tuple[Ask, ...] | Reason:
    """A pod's requests as the scheduler reads them, init containers first."""
    soft = role.hints.vnpu_mode == SOFT_MODE
    asks = []
    for place, container in enumerate(role.spec.containers):
        for model in models:
            if not container.requests[model.resource]:
                continue
            if model.resource not in container.limits:
                return NO_LIMIT(container=container.name, resource=model.resource)
            count, written = container.limits[model.resource], container.limits.get(model.memory_resource)
            memory, doubled = written or 0, webhook and count == 1 and _in_pairs(model)
            if webhook:
                # A slice that the webhook has doubled would not get past it a second time.
                passed = role.admitted and _in_pairs(model) and count == 2
                if not passed and (refusal := _refuse(container, model, soft)):
                    return refusal
                memory = _rounded(model, written, soft)
            memory *= max(model.memory_factor, 1)
            template = None if soft or not memory else round_memory(model, memory)[1]
            cores = container.requests[model.core_resource]
            count = 2 if doubled else count
            asks.append(
                Ask(model, count, memory or None, cores, template, soft, written, place, container.init, doubled)
            )
    if webhook and asks:
        if privileged := next((container for container in role.spec.containers if container.privileged), None):
            return PRIVILEGED(container=privileged.name)
        if role.node_name:
            return NODE_NAMED(node=role.node_name)
    return tuple(asks)


def _in_pairs(model: HamiModel) -> bool:
    return model.word == PAIRED_MODEL and model.super_pod


def overflows(ask: Ask) -> bool:
    """HAMi drops a request whose memory does not fit 32 bits, which is what `16Gi` comes to."""
    return (ask.memory_mb or 0) > INT32_MAX


def _rounded(model: HamiModel, written: int | None, soft: bool) -> int:
    if written is None:
        return model.memory_allocatable
    return written if soft else round_memory(model, written)[0]


def _refuse(container: Container, model: HamiModel, soft: bool) -> Reason | None:
    count, written = container.limits[model.resource], container.limits.get(model.memory_resource)
    if _in_pairs(model) and count > 1 and count % 2:
        return ODD_COUNT(container=container.name, count=count)
    if soft:
        return None
    if container.requests[model.core_resource]:
        return CORES_NEED_SOFT(container=container.name, resource=model.core_resource)
    memory = _rounded(model, written, soft)
    if not memory:
        return TOO_MUCH_MEMORY(container=container.name, asked=written, model=model.word, limit=model.memory_capacity)
    if count > 1 and memory != model.memory_allocatable:
        return SEVERAL_SLICES(container=container.name, count=count)
    return None
