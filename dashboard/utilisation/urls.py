from dashboard.utilisation import views
from dashboard.views.base import cluster_path

urlpatterns = [
    cluster_path("utilisation/", views.utilisation, name="utilisation"),
    cluster_path("utilisation/holders/", views.of_holders, name="holders"),
    cluster_path("utilisation/nodes/<path:name>/", views.of_node, name="node-utilisation"),
]
