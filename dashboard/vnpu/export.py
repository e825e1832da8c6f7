"""A device config as the ConfigMap that HAMi and Volcano read."""

from textwrap import indent

import yaml

from allocator.model.reason import Json
from allocator.model.settings import HamiDevices, HamiModel

HEAD = """\
# This holds the `vnpus` section alone. If the cluster's ConfigMap has sections for other vendors, copy this one into
# it instead of applying the file. Then restart the scheduler and the device plugins.
apiVersion: v1
kind: ConfigMap
metadata:
  name: hami-scheduler-device
  namespace: kube-system
data:
  device-config.yaml: |
"""


def config_map(devices: HamiDevices) -> str:
    """In the layout that the cluster has, since HAMi before and after 2.9 each read only their own."""
    models = list(map(_model, devices.models))
    section = models if devices.old_layout else {"hamiVnpuCore": devices.soft_splits, "configs": models}
    return HEAD + indent(yaml.safe_dump({"vnpus": section}, sort_keys=False), "    ")


def _model(model: HamiModel) -> Json:
    templates = [
        _stated({"name": one.name, "memory": one.memory_mb, "aiCore": one.cores, "aiCPU": one.cpus})
        for one in model.templates
    ]
    return _stated(
        {
            "chipName": model.chip_name,
            "commonWord": model.word,
            "resourceName": model.resource,
            "resourceMemoryName": model.memory_resource,
            "resourceCoreName": model.core_resource,
            "memoryAllocatable": model.memory_allocatable,
            "memoryCapacity": model.memory_capacity,
            "memoryFactor": model.memory_factor > 1 and model.memory_factor,
            "aiCore": model.cores,
            "aiCPU": model.cpus,
            "superPod": model.super_pod,
            "runtimeClassName": model.runtime_class,
            "overwriteEnv": model.overwrite_env,
            "templates": templates,
        }
    )


def _stated(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value}
