from django.apps import AppConfig


class SelfCheckConfig(AppConfig):
    name = "dashboard.selfcheck"

    def ready(self) -> None:
        from dashboard.selfcheck.record import record
        from dashboard.sync import hooks

        hooks.register(record)
