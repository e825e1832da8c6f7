"""Saved remedies and scenarios hold jobs as the allocator's `Job` encodes, so its fields are a stored format.

stored_step.json is a step as databases already hold it, and is never regenerated. A new field needs a default, and
a renamed one needs a data migration.
"""

import json
from pathlib import Path

from allocator.model.spec import HostPort, NodeTerm, Requirement, Toleration
from planner.steps import jobs_in, placing

STORED = json.loads(Path(__file__).with_name("stored_step.json").read_text())


def lost(stored, again, path="step"):
    """The stored values that did not come back. Decoding drops a field that it does not know, without an error."""
    if isinstance(stored, dict):
        for name, value in stored.items():
            yield from lost(value, again[name], f"{path}.{name}") if name in again else [f"{path}.{name}"]
    elif isinstance(stored, list):
        for at, pair in enumerate(zip(stored, again, strict=True)):
            yield from lost(*pair, f"{path}[{at}]")
    elif stored != again:
        yield path


def test_a_stored_job_still_decodes():
    (job,) = jobs_in([STORED])
    spec = job.roles[0].spec
    assert (job.key, job.is_volcano_job, job.gang, job.queue) == ("team/train", True, 2, "research")
    assert job.gang_request.npus == {"huawei.com/Ascend910": 8}
    assert spec.node_affinity == (NodeTerm((Requirement("zone", "In", ("a",)),)),)
    assert (spec.tolerations, spec.host_ports) == ((Toleration("npu", "Exists"),), (HostPort(2222),))


def test_a_stored_job_loses_no_field():
    assert not list(lost(STORED, placing(jobs_in([STORED]))))
