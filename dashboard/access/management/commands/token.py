from typing import Any

from django.contrib.auth.models import User
from django.core.exceptions import ValidationError
from django.core.management import BaseCommand, CommandError, CommandParser, call_command
from django.utils.translation import gettext as _

from dashboard.access.models import Token
from dashboard.access.roles import Role, user_with_role


class Command(BaseCommand):
    help = _("Print a new API token, creating its user if need be. Example: ringside token ci --role operator")
    requires_system_checks: list[str] = []

    def add_arguments(self, parser: CommandParser) -> None:
        parser.add_argument("user")
        action = parser.add_mutually_exclusive_group()
        action.add_argument(
            "--role",
            choices=[name.lower() for name in Role.names],
            default="viewer",
            help=_("viewers read, operators also plan, admins also edit (default: viewer)"),
        )
        action.add_argument("--revoke", action="store_true", help=_("revoke all of the user's tokens instead"))

    def handle(self, *, user: str, role: str, revoke: bool, **options: Any) -> str:
        try:
            User._meta.get_field("username").clean(user, None)
        except ValidationError as error:
            raise CommandError(" ".join(error.messages), returncode=2) from error
        call_command("migrate", verbosity=0)
        name = User.normalize_username(user)
        if revoke:
            if not User.objects.filter(username=name).exists():
                raise CommandError(_("There is no user named %(name)s.") % {"name": name}, returncode=2)
            return _("Tokens revoked: %(count)s.") % {"count": Token.objects.filter(user__username=name).delete()[0]}
        if User.objects.filter(username=name, is_active=False).exists():
            raise CommandError(_("The user %(name)s is deactivated.") % {"name": name}, returncode=2)
        return Token.issue(user_with_role(name, Role[role.upper()]), Role[role.upper()])
