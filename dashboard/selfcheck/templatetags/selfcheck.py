from django import template

from allocator.model.reason import Json
from dashboard.models import Cluster, Source

register = template.Library()


@register.inclusion_tag("selfcheck/_rate.html")
def agreement(cluster: Cluster, plan: Json) -> Json:
    """How often plans under this plan's policy have matched the cluster's real scheduler."""
    if cluster.source != Source.LIVE:
        return {}
    rate = cluster.checks.filter(scheduler=plan["scheduler"], policy=plan["policy"]).rate()
    return {"cluster": cluster, "plan": plan, "rate": rate}
