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
from evenhand.files.settings import Name, validate
from evenhand.files.table import read_table
from evenhand.suites.finding import suite_document, suite_path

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
    path = suite_path(name or BUILT_IN, [BUILT_IN], __file__)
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
    return Suite(BUILT_IN if name in (None, BUILT_IN) else path.name, tasks, catalogue)


def _document(path: Path) -> Any:
    document = suite_document(path, ["prompt"])
    if isinstance(document, dict):
        return document
    if isinstance(document, list) and all(isinstance(each, str) for each in document):
        return {"task": [{"prompt": each} for each in document]}
    table = read_table(path, ("prompt",), alone=True)
    table.require("prompt")
    return {"task": table.records({key: table.find(key) for key in Task.model_fields})}
