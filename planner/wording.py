"""Stored answers, put into the reader's language from their codes."""

from functools import cache

import msgspec

from allocator.model.reason import CODES, Json, Reason
from allocator.model.words import gettext


def meaning_of(code: str) -> str:
    """What a part of a score measures."""
    return gettext(CODES[code].template) if code in CODES else ""


def name_of(code: str, otherwise: str) -> str:
    return gettext(CODES[code].label) if code in CODES and CODES[code].label else otherwise


def reworded(plan: Json) -> Json:
    """A stored `Plan.as_dict()`, as it would read if it were made now."""

    @cache
    def once(encoded: bytes) -> Json:
        return _reworded(msgspec.json.decode(encoded))

    def each(reasons: list[Json]) -> list[Json]:
        return [once(msgspec.json.encode(reason)) for reason in reasons]

    return plan | {
        "route": _reworded(plan["route"]),
        "summary": _reworded(plan["summary_reason"])["message"],
        "summary_reason": _reworded(plan["summary_reason"]),
        "blocker": plan["blocker"] and _reworded(plan["blocker"]),
        "pods": [pod | {"why": each(pod["why"])} for pod in plan["pods"]],
        "nodes": [node | {"reasons": each(node["reasons"])} for node in plan["nodes"]],
        "refusals": [node | {"reasons": each(node["reasons"])} for node in plan["refusals"]],
        "funnel": [stage | {"label": name_of(stage["code"], stage["label"])} for stage in plan["funnel"]],
        "warnings": each(plan["warnings"]),
    }


def _reworded(stored: Json) -> Json:
    """A code that a later release has dropped or changed keeps the words that it was stored with."""
    try:
        return Reason.from_dict(stored).as_dict()
    except KeyError:
        return stored
