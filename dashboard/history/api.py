from drf_spectacular.utils import extend_schema

from dashboard.api.views import ClusterList
from dashboard.history.filters import EpisodeFilter
from dashboard.history.models import Episode
from dashboard.history.serializers import EpisodeSerializer


@extend_schema(tags=["history"])
class History(ClusterList[Episode]):
    """Faults, holdings, waits and other episodes, the latest first. A period matches those that overlap it."""

    queryset = Episode.objects.order_by("-id")
    serializer_class = EpisodeSerializer
    filterset_class = EpisodeFilter
