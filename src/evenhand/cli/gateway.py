"""The commands around the gateway: `serve` and `log`."""

import logging
from importlib.util import find_spec
from itertools import islice
from typing import Annotated

from typer import Argument, Option

from evenhand.cli import options
from evenhand.cli.showing import write
from evenhand.core.errors import missing_extra

_STATE = "evenhand-state"
_WHERE = "A folder, or a redis:// URL that replicas share."


def serve(
    policy: options.Policy,
    upstream: Annotated[
        str, Option(help="The base URL that your clients use today.", metavar="URL")
    ],
    port: Annotated[int, Option(min=0, max=65535, help="0 takes a free one.", metavar="N")] = 8400,
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    state: Annotated[
        str, Option(help=_WHERE, metavar="DIR_OR_URL", envvar="EVENHAND_STATE")
    ] = _STATE,
    shadow: Annotated[
        bool, Option("--shadow", help="Change nothing, and log what would have been done.")
    ] = False,
    log_text: Annotated[
        bool, Option("--log-text", help="Also log governed requests and their outputs.")
    ] = False,
    keep: Annotated[
        int | None,
        Option(
            min=1, help="The most log entries: all in a folder, a million in Redis.", metavar="N"
        ),
    ] = None,
    max_body: Annotated[
        float, Option(min=0.001, max=4096, help="The largest request, in MiB.", metavar="MIB")
    ] = 32,
    timeout: Annotated[
        float,
        Option(min=0.01, max=86400, help="How long the upstream may be silent.", metavar="SECONDS"),
    ] = 600,
    judge: options.Judge = None,
    base_url: options.JudgeUrl = None,
) -> None:
    """Enforce a policy for any OpenAI client, in front of any compatible server.

    The caller's key is forwarded. To hold the key here instead, set EVENHAND_UPSTREAM_KEY, and
    EVENHAND_TOKEN for callers to send.
    """
    if not (find_spec("aiohttp") and find_spec("prometheus_client")):
        raise missing_extra("The gateway", "serve")
    from evenhand.gateway import server
    from evenhand.gateway.settings import Settings

    logging.basicConfig(format="%(message)s")
    logging.getLogger("evenhand").setLevel(logging.INFO)
    settings = Settings(
        policy=policy,
        upstream=upstream,
        state=state,
        host=host,
        port=port,
        shadow=shadow,
        log_text=log_text,
        keep=keep,
        most_bytes=int(max_body * 2**20),
        timeout=timeout,
        judge=judge,
        judge_url=base_url,
    )
    server.serve(settings)


def log(state: Annotated[str, Argument(help=_WHERE, envvar="EVENHAND_STATE")] = _STATE) -> None:
    """Print a gateway's log of labels and interventions, as JSON Lines."""
    from evenhand.api.logs import log_lines

    lines = log_lines(state)
    while page := list(islice(lines, 1000)):
        write("\n".join(page) + "\n")
