"""A 310P's AI cores and AI CPUs under deviceshare: which template a pod stands for, and which chip can hold it."""

from collections.abc import Mapping

from msgspec import Struct

from allocator.model.catalogue import CHIP_MODELS, Family, Template
from allocator.model.hints import Hints
from allocator.model.masks import Mask, ids
from allocator.model.node import Node
from allocator.model.pod import Ledger

MODEL = next(model for model in CHIP_MODELS if model.family is Family.I310P)
TEMPLATES = {template.name: template for template in MODEL.templates}
CORES, CPUS = 8, 7

# By AI cores, then by the first of `vnpu-dvpp` and `vnpu-level` that has a row.
CHOICES = {
    1: {"low": "vir01", "high": "vir01"},
    2: {"low": "vir02_1c", "high": "vir02"},
    4: {"yes": "vir04_4c_dvpp", "no": "vir04_3c_ndvpp", "low": "vir04_3c", "high": "vir04"},
}
DOWNGRADES = {"vir02": "vir02_1c", "vir04": "vir04_3c"}
DVPP_VALUES = (None, "null", "yes", "no")
# The cores come in four groups of two. With so many groups in use, a slice this large no longer fits.
BARRED_BY_GROUPS = {3: 4, 4: 2}


class Room(Struct):
    """What one chip has left."""

    chip: int
    cores: int
    cpus: int
    dvpp: set[str] = set()  # of its slices; empty while it has none
    groups: set[int] = set()
    settled: bool = True  # the device plugin has served all its pods

    def holds(self, template: Template) -> bool:
        if template.cores > self.cores or template.cpus > self.cpus or not self.settled:
            return False
        if template.cores >= BARRED_BY_GROUPS.get(len(self.groups), CORES):
            return False
        if template.dvpp == "yes":
            return self.dvpp <= {"no"}
        return template.dvpp == "no" or "yes" not in self.dvpp


def template_for(cores: int, hints: Hints) -> Template | None:
    choices = CHOICES.get(cores, {})
    by_dvpp = choices.get(hints.vnpu_dvpp or "") if hints.vnpu_dvpp in DVPP_VALUES else None
    return TEMPLATES.get(by_dvpp or choices.get("high" if hints.vnpu_level == "high" else "low", ""))


def rooms_on(node: Node, chips: Mask, cores: int, surcharge: Mapping[int, int]) -> list[Room]:
    """In the order in which chips are tried: the fullest first. Terminating pods still hold theirs."""
    rooms = {chip: Room(chip, cores, CPUS - surcharge.get(chip, 0)) for chip in ids(chips)}
    for claim in (claim for pod in node.live_pods for claim in pod.claims):
        if claim.ledger is not Ledger.MINDCLUSTER or (room := rooms.get(claim.chip)) is None:
            continue
        template = TEMPLATES.get(claim.template or "")
        room.cores -= template.cores if template else cores
        room.cpus -= template.cpus if template else CPUS
        room.settled &= claim.confirmed
        if template:
            room.dvpp.add(template.dvpp)
        if claim.core_group is not None:
            room.groups.add(claim.core_group)
    return sorted(rooms.values(), key=lambda room: (room.cores, room.cpus))
