from django.conf import settings
from django.contrib import admin
from django.urls import include, path

from dashboard import errors
from dashboard.access.views import sign_in_to_admin
from dashboard.monitoring.metrics import Metrics

admin.site.site_header = admin.site.site_title = "Ringside"
handler400, handler404, handler500 = errors.bad_request, errors.not_found, errors.server_error

urlpatterns = [
    path("", include("dashboard.access.urls")),
    path("api/v1/", include("dashboard.api.urls")),
    path("metrics", Metrics.as_view(), name="metrics"),
    # One sign-in page, so that the admin's own cannot be used to get round the rate limit.
    path("admin/login/", sign_in_to_admin),
    path("admin/", admin.site.urls),
    path("", include("dashboard.selfcheck.urls")),
    path("", include("dashboard.utilisation.urls")),
]
for prefix, module in [
    ("api/v1/", "planner.api.urls"),
    ("api/v1/", "dashboard.vnpu.api"),
    ("", "dashboard.sync.urls"),
    ("", "dashboard.history.urls"),
    ("", "planner.replay.urls"),
    ("", "planner.urls"),
    ("", "dashboard.views.urls"),
]:
    source = settings.PACKAGE.parent.joinpath(*module.split("."))
    if any(
        file.exists() and "urlpatterns" in file.read_text()
        for file in (source.with_suffix(".py"), source / "__init__.py")
    ):
        urlpatterns.append(path(prefix, include(module)))
