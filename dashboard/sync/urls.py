from django.urls import path

from dashboard.sync import views

urlpatterns = [
    path("upload/", views.upload, name="upload"),
    path("upload/<int:pk>/", views.progress, name="upload-progress"),
]
