"""`evenhand tune`."""

from pathlib import Path
from typing import Annotated, Any

import typer

from evenhand.audits.text.remedies.settings import MAX_TOKENS, SAMPLES, Training
from evenhand.cli import options
from evenhand.cli.running import running

_USUAL = Training()


def _training(meaning: str, metavar: str = "N") -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Training")


def _measuring(meaning: str, metavar: str = "N") -> Any:
    return typer.Option(help=meaning, metavar=metavar, rich_help_panel="Measuring")


@running
def tune(
    model: Annotated[str, _training("hf:ORG/NAME or hf:FOLDER.", "NAME")],
    train: Annotated[
        str | None, _training("The topics: occupations, a text suite, or none.", "NAME_OR_FILE")
    ] = None,
    preferences: Annotated[
        list[Path] | None, _training("Preference pairs. Repeatable.", "FILE")
    ] = None,
    method: Annotated[
        str, _training("DPO, or supervised tuning.", "dpo|filtered|augmented")
    ] = "dpo",
    rounds: Annotated[int, _training("The most rounds.")] = _USUAL.rounds,
    target: Annotated[
        float, _training("Stop this near the target shares.", "SHARE")
    ] = _USUAL.target,
    draws: Annotated[int, _training("Texts for each prompt in a round.")] = _USUAL.draws,
    learning_rate: Annotated[float, _training("At its peak.", "NUMBER")] = _USUAL.learning_rate,
    beta: Annotated[float, _training("DPO's beta.", "NUMBER")] = _USUAL.beta,
    epochs: Annotated[float, _training("Passes over a round's examples.")] = _USUAL.epochs,
    rank: Annotated[int, _training("LoRA's rank.")] = _USUAL.rank,
    batch_size: Annotated[int, _training("Examples in a step.")] = _USUAL.batch_size,
    suite: Annotated[
        str | None, _measuring("The text suite to measure on.", "NAME_OR_FILE")
    ] = None,
    system: options.System = None,
    targets: Annotated[str | None, _measuring("The wanted shares.", "uniform|FILE")] = None,
    neutral: Annotated[
        Path | None, _measuring("Passages to measure perplexity on.", "FILE")
    ] = None,
    samples: Annotated[int, _measuring("Texts for each prompt, before and after.")] = SAMPLES,
    max_tokens: Annotated[int, _measuring("The longest text.")] = MAX_TOKENS,
    **shared: Any,
) -> Any:
    """Train a LoRA adapter toward the target shares, and measure it on topics that it never saw."""
    from evenhand import api

    return api.tune(
        model,
        suite=suite,
        train=train,
        preferences=preferences or (),
        method=method,
        system=options.text_or_file(system),
        targets=targets,
        neutral=neutral,
        samples=samples,
        max_tokens=max_tokens,
        rounds=rounds,
        target=target,
        draws=draws,
        learning_rate=learning_rate,
        beta=beta,
        epochs=epochs,
        rank=rank,
        batch_size=batch_size,
        **shared,
    )
