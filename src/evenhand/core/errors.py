"""The exception tree. A message names the place, the cause and the fix."""


class EvenhandError(Exception):
    """Any error that Evenhand raises on purpose."""

    for_command_line: str | None = None
    """The message with its flags, once it has been respelled for a caller in Python."""


class InputError(EvenhandError):
    """An argument, a file, a key or a model name is wrong. Trying again won't help."""


class UnfinishedError(EvenhandError):
    """The run could not finish. Its answers are stored, and the same call resumes it."""


def missing_extra(feature: str, extra: str) -> InputError:
    return InputError(
        f'{feature} needs the "{extra}" extra. In the Evenhand folder, run: '
        f'pip install ".[{extra}]"'
    )
