"""Finding the Python in a model's reply."""

import ast
import re
import textwrap
import warnings
from collections.abc import Iterator

MOST_CHARACTERS = 200_000

_MOST_LINES_TRIED = 3000
_THINKING = re.compile(r"\A.*</think>", re.DOTALL)
_FENCE = re.compile(
    r"^[ \t>]*(?:```|~~~).*$|```(?:python3?|py)?[ \t]*$|```(?:python3?|py)[ \t]"
    r"|\\(?:begin|end)\{code\}|\[/?PYTHON\]|</?code>",
    re.MULTILINE | re.IGNORECASE,
)
_OPENING = re.compile(
    r"\s*(?:(?:async )?def \w+\s*[(\[]|class \w+\s*[(:]|@\w|import \w|from [\w.]+ import "
    r"|[A-Za-z_][\w.]*(?:\[.*\])?\s*(?::[^=]+)?=[^=]|[\w.]+\(|(?:if|for|with) .*:\s*$|try:)"
)
_CLOSERS = (")", "]", "}", "else", "elif", "except", "finally", "#")


def parse(source: str) -> ast.Module | None:
    try:
        with warnings.catch_warnings(action="ignore"):
            return ast.parse(source)
    except (SyntaxError, ValueError, RecursionError, MemoryError):
        return None


def code_in(reply: str) -> tuple[str, bool]:
    """The reply's code, and whether a definition in it is broken or cut off."""
    reply = _THINKING.sub("", reply[:MOST_CHARACTERS]).replace("\r\n", "\n").replace("\r", "\n")
    reply = reply.replace("\xa0", " ").replace("\f", "").lstrip("\ufeff")
    pieces, is_broken = [], False
    for block in [reply] if parse(reply) else _FENCE.split(reply):
        block = textwrap.dedent(
            re.sub(r"(?m)^(>>>|\.\.\.)( |$)", "", block) if ">>> def" in block else block
        )
        if tree := parse(block):
            pieces += [block] if any(map(_is_code, tree.body)) else []
            continue
        for piece, is_whole in _statements(block.split("\n")[:_MOST_LINES_TRIED]):
            pieces += [piece] if piece else []
            is_broken |= not is_whole
    return "\n\n".join(piece.strip("\n") for piece in pieces), is_broken


def is_cut_off(reply: str, code: str) -> bool:
    """Whether the reply stops inside a fence, in a function that has not come to a `return`."""
    last = tree.body[-1] if (tree := parse(code)) and tree.body else None
    is_open = isinstance(last, ast.FunctionDef) and not isinstance(last.body[-1], ast.Return)
    return is_open and reply.count("```") % 2 == 1


def _is_code(statement: ast.stmt) -> bool:
    """A word, or "Output: 42", happens to be Python too."""
    if isinstance(statement, ast.AnnAssign):
        return statement.value is not None
    return not isinstance(statement, ast.Expr) or isinstance(statement.value, ast.Call)


def _statements(lines: list[str]) -> Iterator[tuple[str, bool]]:
    """Top-level statements among prose, each with whether it is whole."""
    at = 0
    while at < len(lines):
        if not _OPENING.match(lines[at]):
            at += 1
            continue
        ends = _ends(lines, at)
        texts = ((end, textwrap.dedent("\n".join(lines[at:end]))) for end in ends)
        end, text = next(((end, text) for end, text in texts if parse(text)), (ends[0], ""))
        is_definition = lines[at].lstrip().startswith(("def ", "async def ", "class "))
        yield text, bool(text) or not is_definition
        # What is inside a broken definition must not be taken for a program of its own.
        at = end if text or is_definition else at + 1


def _ends(lines: list[str], start: int) -> list[int]:
    """Where a statement may end: at each of the next few lines that are indented no further."""

    def depth(line: str) -> int:
        return len(line) - len(line.lstrip())

    ends = [
        at
        for at in range(start + 1, min(len(lines), start + 600))
        if lines[at].strip()
        and depth(lines[at]) <= depth(lines[start])
        and not lines[at].lstrip().startswith(_CLOSERS)
    ]
    return [*ends[:12], len(lines)]
