"""HAMi's ledger as Volcano reads it, which is not quite as HAMi does."""

from functools import lru_cache

from allocator.model.node import Node
from allocator.model.pod import Claim, Ledger
from allocator.model.reports import HamiLoad
from allocator.model.usage import IDLE


def loads_of(node: Node) -> tuple[HamiLoad, ...]:
    """One for each of the node's devices. A terminating pod's chips are free at once."""
    loads: dict[int, HamiLoad] = {}
    for pod in node.live_pods:
        for claim in charged(pod.claims) if not pod.terminating else ():
            load = loads.get(claim.chip, IDLE)
            memory, cores = claim.memory_mb or 0, claim.core_percent or 0
            loads[claim.chip] = HamiLoad(load.slots + 1, load.memory_mb + memory, load.cores + cores)
    return tuple(loads.get(chip.index, IDLE) for chip in node.hami.devices) if node.hami else ()


@lru_cache(maxsize=4096)
def charged(claims: tuple[Claim, ...]) -> tuple[Claim, ...]:
    """The record is split between chips but not between containers, which garbles each later container's first."""
    seen: dict[int, Claim] = {}
    container = None
    for claim in claims:
        if claim.ledger is Ledger.HAMI:
            if container in (None, claim.container):
                seen.setdefault(claim.chip, claim)
            container = claim.container
    return tuple(seen.values())
