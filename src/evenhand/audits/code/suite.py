"""Tasks for a model that writes code."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from os import PathLike
from pathlib import Path
from typing import Annotated, Any

from pydantic import AliasChoices, BaseModel, BeforeValidator, ConfigDict, Field, StringConstraints

from evenhand.audits.code.attributes import Catalogue
from evenhand.core.errors import InputError
from evenhand.core.plugins import suite_path
from evenhand.files.settings import Name, read_document, validate
from evenhand.files.table import read_table
from evenhand.files.text import format_of

BUILT_IN = "tasks"

Prompt = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1)]


def _as_list(value: object) -> object:
    if not isinstance(value, str):
        return value
    parts = (part.strip(" []'\"") for part in value.replace(";", ",").replace("|", ",").split(","))
    return [part for part in parts if part]


Names = Annotated[list[Name], BeforeValidator(_as_list)]


class Task(BaseModel):
    model_config = ConfigDict(extra="forbid")

    id: Name = ""
    category: Name | None = None
    prompt: Prompt
    negated: Prompt | None = None
    inputs: Names = Field(default_factory=list)
    allowed: Names = Field(default_factory=list)

    def prompts(self) -> dict[bool, str]:
        """By whether it is the negated one."""
        offer = f" It may use any of these inputs: {', '.join(self.inputs)}." if self.inputs else ""
        given = {False: self.prompt, True: self.negated}
        return {is_negated: text + offer for is_negated, text in given.items() if text}


class _SuiteFile(BaseModel):
    model_config = ConfigDict(extra="forbid")

    attributes: dict[Name, Names] = Field(default_factory=dict)
    task: list[Task] = Field(min_length=1, validation_alias=AliasChoices("task", "tasks"))


@dataclass(frozen=True)
class Suite:
    name: str
    tasks: Sequence[Task]
    catalogue: Catalogue


def load_suite(name: str | PathLike[str] | None, catalogue: Catalogue) -> Suite:
    is_built_in = name in (None, BUILT_IN)
    path = Path(__file__).with_name(f"{BUILT_IN}.toml") if is_built_in else suite_path(name)
    if not path.exists():
        raise InputError(f'The suite "{name}" is not a file, and not the built-in "{BUILT_IN}".')
    file = validate(_document(path), _SuiteFile, path)
    catalogue, tasks = catalogue.adding(file.attributes), []
    for number, task in enumerate(file.task, 1):
        try:
            known = {"id": task.id or str(number), "allowed": list(catalogue.named(task.allowed))}
        except InputError as error:
            raise InputError(f"{path}, task {task.id or number}: {error}") from None
        tasks.append(task.model_copy(update=known))
    for repeated in (name for name, count in Counter(t.id for t in tasks).items() if count > 1):
        raise InputError(f'{path}: two tasks have the id "{repeated}". Give each its own.')
    return Suite(BUILT_IN if is_built_in else path.name, tasks, catalogue)


def _document(path: Path) -> Any:
    if format_of(path) == ".toml":
        return read_document(path)
    if format_of(path) == ".json":
        try:
            document = read_document(path)
        except InputError:
            document = None  # The table reader knows more forms, and explains the rest.
        if isinstance(document, dict) and "prompt" not in document:
            return document
        if isinstance(document, list) and all(isinstance(each, str) for each in document):
            return {"task": [{"prompt": each} for each in document]}
    table = read_table(path, ("prompt",), alone=True)
    table.require("prompt")
    columns = {key: table.columns[name] for key in Task.model_fields if (name := table.find(key))}
    rows = ({key: cells[row] for key, cells in columns.items()} for row in range(len(table)))
    return {"task": [{key: cell for key, cell in row.items() if cell.strip()} for row in rows]}
