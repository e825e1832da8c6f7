"""The planner's pages."""

from django.urls import path

from planner.views import progress

app_name = "planner"
urlpatterns = [
    path("work/<uuid:id>/", progress.progress, name="work"),
]
