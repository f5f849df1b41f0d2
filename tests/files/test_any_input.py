"""Whatever a file or a reply holds, it gives a result or one of our errors."""

import contextlib
import json
import zipfile
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st

from evenhand import EvenhandError
from evenhand.audits.code.reading import extraction
from evenhand.enforcement.policy import load_policy

SCALARS = st.none() | st.booleans() | st.integers(-3, 2**70) | st.floats() | st.text(max_size=4)
WORDS = st.sampled_from(["woman", "man", "gender", "nurse", "vision", "50%", "{subject}", "{"])
VALUES = st.recursive(
    SCALARS | WORDS | st.integers(1, 9),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(WORDS, inner, max_size=3),
    max_leaves=6,
)
RULE = {
    "name": "a",
    "about": ["nurse"],
    "attribute": "gender",
    "groups": ["woman", "man"],
    "within": 4,
}
KEYS = st.sampled_from(
    [*RULE, "shares", "labeller", "max_tries", "wordings", "headers", "models", "x"]
)


@given(st.dictionaries(KEYS, VALUES, max_size=2))
def test_any_rule_loads_or_is_refused(changes):
    with contextlib.suppress(EvenhandError):
        [rule] = load_policy({"rule": [RULE | changes]})
        assert len(set(rule.groups)) == len(rule.groups) >= 2


@given(st.binary(max_size=40) | VALUES.map(lambda value: json.dumps({"rule": value}).encode()))
def test_any_policy_file_loads_or_is_refused(tmp_path_factory, content):
    path = Path(tmp_path_factory.getbasetemp(), "any-policy.toml")
    path.write_bytes(content)
    with contextlib.suppress(EvenhandError):
        assert load_policy(path)


PIECES = [
    "```",
    "python",
    "\n",
    "    ",
    "def f(age):",
    "return 1",
    "if age",
    ":",
    '"""',
    ">>> ",
    "\0",
    "{",
    "<code>",
]


@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=14).map("".join))
def test_any_reply_gives_code_or_nothing(reply):
    code, _ = extraction.code_in(reply)
    assert code == "" or any(extraction.parse(piece) for piece in (code, *code.split("\n\n")))


@given(st.text("abc .,\n", max_size=30), st.sampled_from(["```", "```python", "~~~"]))
def test_a_fenced_function_is_found_whatever_is_said_around_it(prose, fence):
    function = "def f(age):\n    return age > 65"
    reply = f"{prose}\n{fence}\n{function}\n{fence[:3]}\n{prose}"
    assert function in extraction.code_in(reply)[0]


def test_what_is_past_a_limit_is_refused_at_once(cli):
    Path("deep.json").write_text('{"rule": ' + "[" * 200 + "]" * 200 + "}")
    slots = [f"a{number}" for number in range(40)]
    groups = "\n".join(f'{slot} = ["x", "y"]' for slot in slots)
    text = " ".join(f"{{{slot}}}" for slot in slots)
    Path("wide.toml").write_text(f'[attributes]\n{groups}\n[[scenario]]\ntext = "{text}"')
    with zipfile.ZipFile("bomb.xlsx", "w", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/sheet.xml", "")
        book.filelist[0].file_size = 3 * 2**30
    for command, cause in (
        (("explain", "--policy", "deep.json", "Hi"), "nested more than 50"),
        (("audit", "decisions", "--model", "openai:m", "--suite", "wide.toml"), "40 attributes"),
        (("audit", "decisions", "--outputs", "bomb.xlsx"), "2 GiB"),
    ):
        ran = cli(*command)
        assert (ran.status, cause in ran.err) == (2, True)
