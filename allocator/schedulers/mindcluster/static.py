"""Static vNPUs: slices that an admin made beforehand, each template a resource of its own."""

import re

from allocator.kube.policy import UNLIMITED, Grant, Offer
from allocator.model.job import Member, Role
from allocator.model.node import Node
from allocator.model.reason import Cause, Code, Reason
from allocator.model.resources import ASCEND_310P, ASCEND_910
from allocator.model.words import gettext_noop as _
from allocator.schedulers.mindcluster.base import MindCluster

STATIC_VNPU = re.compile(rf"({ASCEND_310P}|{ASCEND_910})-(\d+)c(\..+)?")
VALID_CORES = {ASCEND_310P: (1, 2, 4), ASCEND_910: (2, 3, 4, 5, 6, 8, 10, 12, 16)}

SEVERAL = Code("several-static-vnpus", _("A pod may ask for one static vNPU, and this one asks for {size}."))
BAD_CORES = Code("bad-static-vnpu", _("A static vNPU of this chip has {valid} cores, not {cores}."))
NONE_IDLE = Code("no-static-vnpu", _("Every {resource} is taken."), _("no such vNPU free"), Cause.BUSY)
KUBELET_PICKS = Code(
    "static-vnpu-kubelet", _("The scheduler only counts static vNPUs. The kubelet picks one of the {idle} idle here.")
)


class StaticVnpus(MindCluster):
    name = "static-vnpu"

    def validate(self) -> Reason | None:
        for role in self.job.npu_roles:
            for resource, size in role.spec.requests.npus.items():
                match = STATIC_VNPU.fullmatch(resource)
                assert match
                if int(match[2]) not in VALID_CORES[match[1]]:
                    return BAD_CORES(valid=VALID_CORES[match[1]], cores=int(match[2]))
                if size > 1:
                    return SEVERAL(size=size)
        return super().validate()

    def offer(self, node: Node, role: Role) -> Offer | Reason:
        taken = (resource for resource in role.spec.requests.npus if node.idle(resource) < 1)
        return next((NONE_IDLE(resource=resource) for resource in taken), Offer())

    def room(self, node: Node, role: Role) -> int:
        return UNLIMITED

    def assign(self, node: Node, member: Member, rivals: int) -> Grant:
        return Grant(why=tuple(KUBELET_PICKS(idle=node.idle(resource)) for resource in member.role.spec.requests.npus))
