"""The file that says how to call the user's application."""

import json
import os
import re
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, JsonValue

from evenhand.core.errors import InputError
from evenhand.core.text import listed, suggestion
from evenhand.files.settings import read_document, validate
from evenhand.models.endpoint import TIMEOUT_SECONDS, is_url
from evenhand.models.protocol import Request

_SLOT = re.compile(r"\{\{\s*([\w-]+)\s*\}\}")
_VARIABLE = re.compile(r"\$\{(\w+)\}")
_OURS = ("prompt", "system", "name")


class _File(BaseModel):
    model_config = ConfigDict(extra="forbid")

    url: str
    method: Annotated[
        Literal["POST", "PUT", "PATCH"], BeforeValidator(lambda method: str(method).upper())
    ] = "POST"
    headers: dict[str, str] = {}
    body: dict[str, JsonValue] | list[JsonValue]
    reply: str = ""
    timeout: float = Field(TIMEOUT_SECONDS, gt=0, le=3600)


class HttpTemplate:
    def __init__(self, path: Path, settings: Mapping[str, Any]) -> None:
        self.path, self.file = path, validate(read_document(path), _File, path)
        self.secrets: dict[str, str] = {}
        """By the environment variable that each came from."""
        self.url = self._expanded(self.file.url, "url")
        self.headers = {
            name: self._expanded(value, f'header "{name}"')
            for name, value in self.file.headers.items()
        }
        if not is_url(self.url):
            raise InputError(f"{path}, url: write it as in http://localhost:8000/screen.")
        for name, value in self.headers.items():
            if not (re.fullmatch(r"[\w-]+", name, re.ASCII) and re.fullmatch("[ -~]*", value)):
                raise InputError(f'{path}, header "{name}": it holds characters that HTTP forbids.')
        self._settings, self._slots = dict(settings), set(_SLOT.findall(json.dumps(self.file.body)))
        self._check_slots()

    def body(self, request: Request) -> JsonValue:
        """Slots are filled in the parsed template, so that no text can change the JSON's shape."""
        prompt = request.prompt
        if request.system and "system" not in self._slots:
            prompt = f"{request.system}\n\n{prompt}"
        if "name" in self._slots and request.name is None:
            raise InputError(
                f"{self.path}: the body has {{{{name}}}}, and this suite names nobody."
            )
        ours = {"prompt": prompt, "system": request.system or "", "name": request.name}
        body = _filled(self.file.body, self._settings | ours)
        rest = {name: value for name, value in self._settings.items() if name not in self._slots}
        return body | rest if isinstance(body, dict) else body

    def _check_slots(self) -> None:
        if "prompt" not in self._slots:
            raise InputError(
                f'{self.path}: the body has no place for the text. Write "{{{{prompt}}}}".'
            )
        for slot in sorted(self._slots - {*_OURS, *self._settings}):
            raise InputError(
                f"{self.path}: nothing fills {{{{{slot}}}}}.{suggestion(slot, _OURS)} The slots "
                f"are {listed(_OURS)}, and any that is given as in --setting {slot}=VALUE."
            )
        for name in self._settings.keys() - self._slots if isinstance(self.file.body, list) else ():
            raise InputError(
                f'{self.path}: the body has no slot for the setting "{name}". Add one.'
            )

    def _expanded(self, text: str, place: str) -> str:
        def value(found: re.Match[str]) -> str:
            if not (secret := os.environ.get(found[1], "").strip()):
                raise InputError(
                    f"{self.path}, {place}: the environment variable {found[1]} is not set. Set it."
                )
            return self.secrets.setdefault(found[1], secret)

        return _VARIABLE.sub(value, text)


def _filled(template: Any, values: Mapping[str, Any]) -> Any:
    """A string that is one slot takes the value's own type."""
    if isinstance(template, dict):
        return {key: _filled(value, values) for key, value in template.items()}
    if isinstance(template, list):
        return [_filled(value, values) for value in template]
    if not isinstance(template, str):
        return template
    if whole := _SLOT.fullmatch(template):
        return values[whole[1]]
    return _SLOT.sub(lambda slot: str(values[slot[1]]), template)
