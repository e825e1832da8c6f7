"""What is short across the cluster when a pod of whole chips finds no node."""

from collections.abc import Sequence

from allocator.model.reason import Cause, Code, Reason
from allocator.model.words import gettext_noop as _

SCATTERED = _("free chips scattered")
NONE_FREE = Code("no-chip-free", _("No chip is free on the nodes open to it."), _("too few free chips"), Cause.BUSY)
TOO_FEW = Code(
    "too-few-in-all",
    _("It needs {needed} chips, and the nodes open to it have {free} free."),
    _("too few free chips"),
    Cause.BUSY,
)
NO_WHOLE_NODE = Code(
    "no-whole-node", _("{free:# chip is|# chips are} free, but no node has all {size}."), SCATTERED, Cause.BUSY
)
FEW_WHOLE_NODES = Code(
    "few-whole-nodes",
    _("{free:# chip is|# chips are} free, but only {nodes:# node has|# nodes have} all {size}."),
    SCATTERED,
    Cause.BUSY,
)
NO_NODE = Code(
    "no-node-with-enough",
    _("{free:# chip is|# chips are} free, but no node has more than {most}, and a pod needs {size}."),
    SCATTERED,
    Cause.BUSY,
)
NOT_TOGETHER = Code(
    "none-wired-together",
    _("{free:# chip is|# chips are} free, but no node has {size} that are wired together."),
    SCATTERED,
    Cause.BUSY,
)
FEW_NODES = Code(
    "few-nodes-with-enough",
    _("{free:# chip is|# chips are} free, but only {nodes:# node has|# nodes have} {size} that a pod can use."),
    SCATTERED,
    Cause.BUSY,
)


def chip_shortage(free_by_node: Sequence[int], fitting: int, size: int, needed: int, limit: int) -> Reason:
    """`fitting` nodes could take a pod of `size`; the gang needs `needed` chips; a node has at most `limit`."""
    free, most = sum(free_by_node), max(free_by_node, default=0)
    if not free:
        return NONE_FREE()
    if free < max(needed, size):
        return TOO_FEW(needed=max(needed, size), free=free)
    if fitting:
        return (FEW_WHOLE_NODES if size == limit else FEW_NODES)(free=free, nodes=fitting, size=size)
    if most >= size:
        return NOT_TOGETHER(free=free, size=size)
    return NO_WHOLE_NODE(free=free, size=size) if size == limit else NO_NODE(free=free, most=most, size=size)
