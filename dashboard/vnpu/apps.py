from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class VnpuConfig(AppConfig):
    name = "dashboard.vnpu"
    verbose_name = _("vNPUs")
