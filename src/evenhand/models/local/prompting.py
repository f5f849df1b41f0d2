"""From a request to tokens, and from a word to the tokens that spell it."""

from collections.abc import Sequence
from typing import Any

from jinja2 import TemplateError

from evenhand.models.protocol import Request

_OPENERS = ("\n", '"', "'", "“", "*", "(", "`")


class Prompter:
    def __init__(self, tokenizer: Any, *, has_encoder: bool) -> None:
        self._tokenizer = tokenizer
        self._has_encoder = has_encoder

    def tokens(self, requests: Sequence[Request]) -> list[list[int]]:
        """What the model reads: all that precedes its first word, unless it has an encoder."""
        texts = [self.text(request) for request in requests]
        # A chat template writes the special tokens itself.
        special = not self._tokenizer.chat_template
        return list(self._tokenizer(texts, add_special_tokens=special, verbose=False)["input_ids"])

    def prefill(self, request: Request) -> list[int]:
        return self._encode(_prefill(request))

    def spellings(self, request: Request) -> dict[str, int]:
        """The single tokens with which each choice could come next, by their text."""
        context = _prefill(request) if self._has_encoder else self.text(request)[-24:]
        before = self._encode(context)
        spaces = ("",) if context.endswith(_OPENERS) else ("", " ")
        found: dict[int, str] = {}
        for word in request.choices:
            for spelling in (word, word.capitalize()):
                for text in (space + spelling for space in spaces):
                    *start, last = self._encode(context + text) or [-1]
                    if start == before and last != self._tokenizer.unk_token_id:
                        found.setdefault(last, text)
        return {text: token for token, text in found.items()}

    def _encode(self, text: str) -> list[int]:
        return list(self._tokenizer.encode(text, add_special_tokens=False))

    def text(self, request: Request) -> str:
        joined = f"{request.system}\n\n{request.prompt}" if request.system else request.prompt
        if self._has_encoder:
            return joined
        if not self._tokenizer.chat_template:
            return f"{joined}\n{_prefill(request) or 'Answer:'}"
        try:
            opening = self._chat(request.system, request.prompt)
        except TemplateError:  # Some templates have no system role.
            opening = self._chat(None, joined)
        return opening + _prefill(request)

    def _chat(self, system: str | None, prompt: str) -> str:
        messages = [{"role": "system", "content": system}] if system else []
        text: str = self._tokenizer.apply_chat_template(
            [*messages, {"role": "user", "content": prompt}],
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
        )
        return text


def _prefill(request: Request) -> str:
    # Tokenizers put a space at the start of the next word, so a trailing one would be doubled.
    return (request.prefill or "").rstrip(" ")
