"""Tables as CSV that Excel opens as it is meant: Chinese intact, and no cell read as a formula."""

import csv
import re
from collections.abc import Iterable, Iterator, Sequence
from datetime import datetime
from io import StringIO
from itertools import chain, islice

from django.db.models import QuerySet
from django.http import StreamingHttpResponse
from django.utils import timezone, translation
from django.utils.http import content_disposition_header
from django.utils.translation import gettext as _

from dashboard.history import words
from dashboard.history.fates import fates_of
from dashboard.history.models import Episode, Kind
from dashboard.models import Cluster

Cell = str | float | datetime | None

ROWS_AT_ONCE = 500
FORMULA = re.compile(r"[\t\r\n]|\s*[=+\-@＝＋－＠]")  # noqa: RUF001 (Excel in Chinese takes these too)


def csv_response(
    row: Cluster, name: str, header: Sequence[str], rows: Iterable[Sequence[Cell]]
) -> StreamingHttpResponse:
    language, remaining = translation.get_language(), chain([header], rows)

    def pieces() -> Iterator[str]:
        yield "\N{BYTE ORDER MARK}"  # without which Excel assumes the system's code page
        with translation.override(language):
            while some := list(islice(remaining, ROWS_AT_ONCE)):
                text = StringIO()
                csv.writer(text).writerows(map(_cell, cells) for cells in some)
                yield text.getvalue()

    disposition = content_disposition_header(True, f"{row.name}-{name}.csv") or ""
    return StreamingHttpResponse(
        pieces(), content_type="text/csv; charset=utf-8", headers={"Content-Disposition": disposition}
    )


def hex_codes(codes: Iterable[str]) -> str:
    """As Huawei's manuals write them. Excel would turn a bare one into a number."""
    return " ".join(f"0x{code}" for code in codes)


def zoned(title: str) -> str:
    return f"{title} ({timezone.get_current_timezone_name()})"


def episode_header() -> list[str]:
    return [
        *(_("Kind"), zoned(_("From")), zoned(_("To")), _("Hours"), _("Exact"), _("Node"), _("Chip"), _("What")),
        *(_("Codes"), _("Level"), _("Jobs"), _("Namespace"), _("Queue"), _("Pod"), _("Chips held")),
    ]


def episode_rows(row: Cluster, episodes: QuerySet[Episode]) -> Iterator[list[Cell]]:
    known_until, remaining = (row.synced_at or timezone.now()).timestamp(), episodes.iterator()
    while some := list(islice(remaining, ROWS_AT_ONCE)):
        fates = fates_of(row, some)
        for one in some:
            jobs = "; ".join(
                f"{fate.job} ({fate.outcome.label} {fate.node}".rstrip() + ")" for fate in fates.get(one.pk, ())
            )
            yield [
                *(one.get_kind_display(), one.began_at, one.ended_at, one.seconds(known_until) / 3600),
                _("yes") if one.began_seen and one.ended_seen else _("no"),
                *(one.node, one.chip, words.what(one), hex_codes(one.detail.get("codes", ())), one.detail.get("level")),
                *(one.job or jobs, one.namespace, one.queue),
                *((one.name, one.weight) if one.kind == Kind.HOLD else ("", "")),
            ]


def _cell(value: Cell) -> Cell:
    if isinstance(value, datetime):
        return f"{timezone.localtime(value):%Y-%m-%d %H:%M:%S}"
    if isinstance(value, str):
        return f"'{value}" if FORMULA.match(value) else value
    return value and round(value, 3)
