"""The Chinese catalogue against the source. `make messages` brings it up to date."""

import ast
import re
import shutil
from string import Formatter

import polib
import pytest
from django.core.management import call_command
from django.utils import translation

from allocator.model.reason import CODES, Reason
from allocator.model.words import say
from tests.manual import shell
from tests.servers import ROOT, program

CATALOGUE = "dashboard/locale/zh_Hans/LC_MESSAGES/django.po"
SOURCES = ("allocator", "dashboard", "planner", "templates")
MARKS = {"_", "gettext", "gettext_lazy", "gettext_noop"}
PERCENT_FIELD = re.compile(r"%(?:\(\w+\))?[sd]")
VERBATIM = re.compile(r"`[^`]+`|</?[a-z][^>]*>")  # commands and markup


@pytest.fixture(scope="module")
def entries():
    return polib.pofile(ROOT / CATALOGUE)


@pytest.fixture(scope="module")
def pairs(entries):
    """English and Chinese. Chinese has one form for every number, so it follows the English plural."""
    return [(entry.msgid_plural or entry.msgid, entry.msgstr or entry.msgstr_plural.get(0, "")) for entry in entries]


def keys(entries):
    return {(entry.msgctxt, entry.msgid, entry.msgid_plural) for entry in entries}


def fields(template):
    return [(name, form, conversion) for _text, name, form, conversion in Formatter().parse(template) if name]


def test_everything_is_translated(entries):
    assert [entry.msgid for entry in entries if not entry.translated()] == []  # a fuzzy entry does not count


def test_the_catalogue_has_the_text_of_the_source(entries, tmp_path, monkeypatch, settings):
    program("xgettext")
    for folder in SOURCES:
        shutil.copytree(ROOT / folder, tmp_path / folder, ignore=shutil.ignore_patterns("__pycache__", "locale"))
    settings.LOCALE_PATHS = [tmp_path / "dashboard" / "locale"]
    monkeypatch.chdir(tmp_path)
    call_command("makemessages", locale=["zh_Hans"], verbosity=0)
    assert keys(polib.pofile(tmp_path / CATALOGUE)) == keys(entries)


def test_no_marked_text_escapes_extraction(entries):
    """xgettext does not look inside an f-string, and no tool notices a reason that was never marked."""
    wanted = {text for code in CODES.values() for text in (code.template, code.label) if text}
    for path in (path for folder in SOURCES for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_bytes())):
            match node:
                case ast.Call(ast.Name(name), [ast.Constant(text)]) if name in MARKS:
                    wanted.add(text)
    assert wanted - {entry.msgid for entry in entries} == set()


def test_gettext_accepts_it(tmp_path):
    shell(f"{program('msgfmt')} --check-format --output-file django.mo {ROOT / CATALOGUE}", tmp_path)
    assert (tmp_path / "django.mo").exists()


def test_a_translation_keeps_the_placeholders_commands_and_markup(pairs):
    def kept(text):
        # A choice of words by number, such as {count:chip|chips}, shows no figure and may be left out.
        shown = {(name, conversion) for name, form, conversion in fields(text) if "#" in form or "|" not in form}
        forms = {(name, form) for name, form, _conversion in fields(text) if form and "|" not in form}
        return shown | forms | set(PERCENT_FIELD.findall(text)) | set(VERBATIM.findall(text))

    def allowed(text):
        return kept(text) | {(name, None) for name, _form, _conversion in fields(text)}

    assert [pair for pair in pairs if not kept(pair[0]) <= kept(pair[1]) <= allowed(pair[0])] == []


def test_every_translation_formats(pairs):
    reason = Reason(next(name for name, code in CODES.items() if not fields(code.template)))
    with translation.override("zh-hans"):
        for english, chinese in pairs:
            if PERCENT_FIELD.search(english):
                said = chinese % (dict.fromkeys(re.findall(r"%\((\w+)\)", english), 2) or 2)
            else:
                nested = {name: reason for name, form, _conversion in fields(english) if form in ("clause", "label")}
                said = say(chinese, **{name: 2 for name, _form, _conversion in fields(english)} | nested)
            assert not re.search(r"[{}#]|%\(|。[。，]", said), chinese
