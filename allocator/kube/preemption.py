"""Whether a job that does not fit might start once others are evicted. Ringside warns of it and names no victims."""

from collections.abc import Iterator

from allocator.model.plan import Plan, Verdict
from allocator.model.reason import Cause, Code, Reason
from allocator.model.spec import VOLCANO
from allocator.model.words import gettext_noop as _

MIGHT = {
    "preempt": Code(
        "might-preempt",
        _(
            "Volcano's preempt action is on, so the job might start by evicting pods of lower priority in its queue. "
            "No recorded decision covers preemption, and Ringside names no victims."
        ),
    ),
    "reclaim": Code(
        "might-reclaim",
        _(
            "Volcano's reclaim action is on, so the job might start by evicting pods of queues that are over their "
            "share. No recorded decision covers reclaim, and Ringside names no victims."
        ),
    ),
}
BY_PRIORITY = Code(
    "might-preempt-by-priority",
    _(
        "The job has a priority, so Kubernetes might start it by evicting pods of lower priority. "
        "No recorded decision covers preemption, and Ringside names no victims."
    ),
)
VETOED = Code(
    "preemption-vetoed",
    _(
        "Volcano has {actions} on, but MindCluster evicts nobody for a super node, rack or multi-level job. "
        "No recorded decision backs this."
    ),
)

NEVER_PREEMPT = ("super-node", "super-node-racks", "multi-level")


def preemption_warnings(plan: Plan) -> Iterator[Reason]:
    if plan.verdict in (Verdict.INVALID, Verdict.UNSUPPORTED) or not plan.unplaced:
        return
    # Evictions repair nothing and change no label, so they help only where others hold what the job needs.
    obstacles = (plan.blocker, *(plan.refusals or plan.nodes).values())
    if not any(isinstance(reason, Reason) and reason.cause in (Cause.BUSY, Cause.QUOTA) for reason in obstacles):
        return
    specs, volcano = [role.spec for role in plan.job.npu_roles], plan.before.settings.volcano
    if any(spec.scheduler_name != VOLCANO for spec in specs):
        if any(spec.priority > 0 or spec.priority_class for spec in specs):
            yield BY_PRIORITY()
    elif actions := tuple(action for action in MIGHT if volcano and action in volcano.actions):
        yield from [VETOED(actions=actions)] if plan.policy in NEVER_PREEMPT else (MIGHT[one]() for one in actions)
