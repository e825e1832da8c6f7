from typing import Any

from django.conf import settings
from django.contrib.auth.models import User
from django.core.management import BaseCommand, CommandParser
from django.utils.translation import gettext as _

from dashboard import models
from dashboard.sync import processes


class Command(BaseCommand):
    help = _("Migrate the database, then serve, with the workers and beat. Example: ringside serve --port 8080")
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("--host", default="127.0.0.1", help=_("the address to listen on (default: loopback)"))
        parser.add_argument("--port", type=int, default=8000, help=_("0 takes any that is free (default: 8000)"))
        parser.add_argument(
            "--only",
            choices=["web", *processes.BACKGROUND],
            help=_("run this one process and do not migrate, for a supervisor that runs each on its own"),
        )

    def handle(self, *, host: str, port: int, only: str | None, **options: Any) -> None:
        if only is None:
            processes.serve(host, port, self._greet)
        elif only == "web":
            processes.Web(processes.listen(host, port)).run()
        else:
            processes.BACKGROUND[only]()

    def _greet(self, address: str) -> None:
        self.stdout.write(_("Ringside is at %s/ (Ctrl-C stops it).") % (settings.PUBLIC_URL.rstrip("/") or address))
        if not User.objects.filter(is_superuser=True).exists():
            self.stdout.write(_("Make the first admin with: ringside createsuperuser"))
        if not models.Cluster.objects.exists():
            self.stdout.write(_("Add a cluster with: ringside connect NAME, or ringside load NAME DUMP"))
