from django.conf import settings
from django.contrib.auth import login
from django.contrib.auth.decorators import login_not_required
from django.contrib.auth.models import User
from django.contrib.auth.views import LoginView, redirect_to_login
from django.core.exceptions import PermissionDenied
from django.http import HttpRequest, HttpResponse
from django.http.response import HttpResponseBase
from django.shortcuts import redirect
from django.urls import reverse

from dashboard.access.limits import SignInLimit, limited
from dashboard.access.links import user_of
from dashboard.access.roles import Role, refusal

PASSWORDS = "django.contrib.auth.backends.ModelBackend"


@login_not_required
@limited(SignInLimit)
def sign_in(request: HttpRequest) -> HttpResponseBase:
    context = {"demo": settings.DEMO, "first_run": not User.objects.filter(is_superuser=True).exists()}
    return LoginView.as_view(extra_context=context)(request)


@login_not_required
def sign_in_by_link(request: HttpRequest) -> HttpResponse:
    """Only the demo has such links: one that leaked from a real server would be as good as a password."""
    user = user_of(request.GET.get("key", "")) if settings.DEMO else None
    if user is None:
        return redirect(settings.LOGIN_URL)
    login(request, user, PASSWORDS)
    return redirect(settings.LOGIN_REDIRECT_URL)


@login_not_required
def sign_in_to_admin(request: HttpRequest) -> HttpResponse:
    if request.user.is_staff:
        return redirect("admin:index")
    if request.user.is_authenticated:
        raise PermissionDenied(refusal(Role.ADMIN))
    return redirect_to_login(request.GET.get("next") or reverse("admin:index"))
