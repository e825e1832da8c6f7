from django.apps import AppConfig


class AnalysisConfig(AppConfig):
    name = "dashboard.analysis"

    def ready(self) -> None:
        from dashboard.analysis.keep import on_batch
        from dashboard.sync import hooks

        hooks.register(on_batch)
