"""A build hook that compiles the translations, so that installing Ringside needs no gettext."""

from pathlib import Path
from typing import Any

import polib
from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class CompileMessages(BuildHookInterface):
    def initialize(self, version: str, build_data: dict[str, Any]) -> None:
        for catalogue in Path(self.root, "dashboard", "locale").rglob("*.po"):
            polib.pofile(catalogue).save_as_mofile(catalogue.with_suffix(".mo"))
