"""The HTTP API and the web page."""

import os
import secrets
import threading
import time
from contextlib import suppress
from typing import TYPE_CHECKING, Annotated

from typer import Option

from knockon.cli.options import Json
from knockon.cli.terminal import show, show_json
from knockon.portfolio.errors import Unavailable
from knockon.services.connect import open_cluster

if TYPE_CHECKING:
    from knockon.workers.runtime.cluster import Cluster

REVIVE_EVERY_SECONDS = 2


def serve(
    host: Annotated[str, Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, Option(min=0, max=65_535, help="0 takes any free one.")] = 8750,
    allowed_hosts: Annotated[
        list[str] | None,
        Option(
            "--allow-host",
            metavar="NAME",
            envvar="KNOCKON_ALLOW_HOSTS",
            help="A name by which others reach this server.",
        ),
    ] = None,
    accounts_only: Annotated[
        bool, Option("--accounts-only", help="Refuse the two shared tokens, which name nobody.")
    ] = False,
    upload_megabytes: Annotated[int, Option(min=1, help="The largest upload.")] = 256,
    requests_per_second: Annotated[int, Option(min=1, help="For each person and client.")] = 100,
    as_json: Json = False,
) -> None:
    """Serve the web page and the HTTP API, until Ctrl-C."""
    from knockon.api.server import listen, run
    from knockon.api.settings import ApiSettings, SsoSettings

    names = [name.strip() for item in allowed_hosts or [] for name in item.split(",")]
    settings = ApiSettings(
        write_token="" if accounts_only else _token("KNOCKON_API_TOKEN", "token"),
        read_token="" if accounts_only else _token("KNOCKON_API_READ_TOKEN", "read-token"),
        sso=SsoSettings.from_environment(),
        hosts=(host, *names),
        upload_bytes=upload_megabytes * 2**20,
        requests_per_second=requests_per_second,
    )
    with listen(host, port) as listener, open_cluster(needs_worker=False) as cluster:
        url = settings.url(listener.getsockname()[1])
        # A token that the environment gives is known already, and this output may be a log.
        links = {
            name: url if os.environ.get(variable) else f"{url}/#token={token}"
            for name, variable, token in (
                ("link", "KNOCKON_API_TOKEN", settings.write_token),
                ("read_only_link", "KNOCKON_API_READ_TOKEN", settings.read_token),
            )
            if token
        }
        if as_json:
            show_json({"url": url, **links})
        else:
            show(f"Open:      {links.get('link', url)}")
            if settings.read_token:
                show(f"Read-only: {links['read_only_link']}")
            show(f"API:       {url}/v1/openapi.json")
        threading.Thread(target=_keep_alive, args=[cluster], daemon=True).start()
        run(cluster, settings, listener)


def _token(variable: str, file: str) -> str:
    """Generated ones are kept, so that links outlast a restart. Own tokens turn them off."""
    from knockon.workers.runtime.settings import home

    if os.environ.get(variable) or os.environ.get("KNOCKON_API_TOKEN"):
        return os.environ.get(variable, "")
    path = home() / "api" / file
    if not path.exists():
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
        path.write_text(secrets.token_urlsafe(24))
    return path.read_text().strip()


def _keep_alive(cluster: "Cluster") -> None:
    while True:
        time.sleep(REVIVE_EVERY_SECONDS)
        with suppress(Unavailable):
            cluster.revive()
