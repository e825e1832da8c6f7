"""The device models that HAMi's chart ships, assumed for a cluster whose device ConfigMap cannot be seen."""

from msgspec.structs import replace

from allocator.model.catalogue import Template
from allocator.model.settings import HamiDevices, HamiModel


def _model(chip: str, word: str, memory: int, cores: int, cpus: int, templates: tuple[Template, ...]) -> HamiModel:
    name = f"huawei.com/{word}"
    return HamiModel(chip, word, name, f"{name}-memory", memory, memory, cores, cpus, templates, f"{name}-core")


_910A = (
    Template("vir02", 2184, 2),
    Template("vir04", 4369, 4),
    Template("vir08", 8738, 8),
    Template("vir16", 17476, 16),
)
_910B2 = (
    Template("vir03_1c_8g", 8192, 3, 1),
    Template("vir06_1c_16g", 16384, 6, 1),
    Template("vir12_3c_32g", 32768, 12, 3),
)
_64_GB = (Template("vir05_1c_16g", 16384, 5, 1), Template("vir10_3c_32g", 32768, 10, 3))
_32_GB = (Template("vir05_1c_8g", 8192, 5, 1), Template("vir10_3c_16g", 16384, 10, 3))
_310P = (Template("vir01", 3072, 1, 1), Template("vir02", 6144, 2, 2), Template("vir04", 12288, 4, 4))

SHIPPED_DEVICES = HamiDevices(
    (
        _model("910A", "Ascend910A", 32768, 30, 0, _910A),
        _model("910B2", "Ascend910B2", 65536, 24, 6, _910B2),
        _model("910B3", "Ascend910B3", 65536, 20, 7, _64_GB),
        _model("910B4-1", "Ascend910B4-1", 65536, 20, 7, _64_GB),
        _model("910B4", "Ascend910B4", 32768, 20, 7, _32_GB),
        replace(_model("310P3", "Ascend310P", 24576, 8, 7, _310P), memory_allocatable=21527),
        replace(_model("Ascend910", "Ascend910C", 65536, 20, 7, _64_GB), super_pod=True),
    )
)
