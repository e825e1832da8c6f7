from importlib import import_module

from django.apps import AppConfig
from django.utils.translation import gettext, gettext_lazy

from allocator.model.words import set_translator


class DashboardConfig(AppConfig):
    name = "dashboard"
    verbose_name = gettext_lazy("Clusters")

    def ready(self) -> None:
        set_translator(gettext)
        import_module("dashboard.celery")  # so that tasks sent from the web reach our broker
