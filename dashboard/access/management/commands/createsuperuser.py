from typing import Any

from django.contrib.auth.management.commands import createsuperuser
from django.core.management import call_command
from django.utils.translation import gettext as _


class Command(createsuperuser.Command):
    help = _("Make an admin who signs in with a password. Example: ringside createsuperuser --username ana")
    requires_migrations_checks = False

    def handle(self, *args: Any, **options: Any) -> None:
        call_command("migrate", verbosity=0)
        super().handle(*args, **options)
