from django import forms
from django.conf import settings
from django.contrib import admin
from django.db.models import QuerySet
from django.http import HttpRequest
from django.utils.translation import gettext_lazy as _

from dashboard.history.models import Delivery, Webhook
from dashboard.history.webhooks import announce_test


class WebhookForm(forms.ModelForm[Webhook]):
    language = forms.ChoiceField(label=_("Language"), choices=settings.LANGUAGES)


@admin.register(Webhook)
class WebhookAdmin(admin.ModelAdmin[Webhook]):
    form = WebhookForm
    list_display = ("__str__", "cluster", "faults", "findings")
    actions = ("send_test",)

    @admin.action(description=_("Send a test"))
    def send_test(self, request: HttpRequest, webhooks: QuerySet[Webhook]) -> None:
        for webhook in webhooks:
            announce_test(webhook)
        self.message_user(request, _("The test is queued. Deliveries shows what becomes of it."))


@admin.register(Delivery)
class DeliveryAdmin(admin.ModelAdmin[Delivery]):
    list_display = ("__str__", "webhook", "created_at", "delivered", "attempts", "error", "due_at")
    list_filter = ("delivered", "webhook")

    def has_add_permission(self, request: HttpRequest) -> bool:
        return False

    def has_change_permission(self, request: HttpRequest, obj: Delivery | None = None) -> bool:
        return False
