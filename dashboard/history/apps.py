from django.apps import AppConfig
from django.utils.translation import gettext_lazy as _


class HistoryConfig(AppConfig):
    name = "dashboard.history"
    verbose_name = _("History")

    def ready(self) -> None:
        from dashboard.analysis import keep
        from dashboard.history import failing, record, webhooks
        from dashboard.sync import hooks

        hooks.register(record.on_batch)
        keep.EXTRA.append(failing.flapping)
        keep.ON_NEW.append(webhooks.announce_findings)
