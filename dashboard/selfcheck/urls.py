from dashboard.selfcheck import views
from dashboard.views.base import cluster_path

urlpatterns = [
    cluster_path("accuracy/", views.accuracy, name="accuracy"),
    cluster_path("accuracy/<int:number>/case/", views.case, name="accuracy-case"),
]
