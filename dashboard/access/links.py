"""Links that sign a user in without a password."""

from datetime import timedelta

from django.contrib.auth.models import User
from django.core import signing
from django.urls import reverse
from django.utils.http import urlencode

SALT = "ringside.sign-in"
LIFETIME = timedelta(days=7)


def sign_in_path(user: User) -> str:
    return f"{reverse('sign-in-link')}?{urlencode({'key': signing.dumps(user.pk, salt=SALT)})}"


def user_of(key: str) -> User | None:
    try:
        return User.objects.filter(pk=signing.loads(key, salt=SALT, max_age=LIFETIME), is_active=True).first()
    except signing.BadSignature:
        return None
