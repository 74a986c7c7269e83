"""The real `knockon serve`, and a client of it."""

import json
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import httpx


class Client(httpx.Client):
    def __init__(self, url, token):
        headers = {"Authorization": f"Bearer {token}"}
        super().__init__(base_url=f"{url}/v1", headers=headers, timeout=120, trust_env=False)

    def json(self, path, **parameters):
        response = self.get(path, params=parameters)
        assert response.status_code == 200, response.text
        return response.json()

    def ended(self, path, **request):
        """Submit a job, and give it once it has ended."""
        response = self.post(path, **request)
        assert response.status_code == 202, response.text
        job = response.json()
        while job["state"] in ("queued", "running"):
            job = self.json(f"/jobs/{job['id']}", wait=60)
        return job

    def done(self, path, **request):
        job = self.ended(path, **request)
        assert job["state"] == "done", job["error"]
        return job


@dataclass(frozen=True)
class Server:
    url: str
    log: Path
    link: str = ""
    read_only_link: str = ""

    @property
    def token(self):
        return self.link.partition("#token=")[2]

    @property
    def read_token(self):
        return self.read_only_link.partition("#token=")[2]


@contextmanager
def serving(knockon, log, *options):
    with (
        log.open("w") as errors,
        knockon.start("serve", "--port", 0, "--json", *options, stderr=errors) as process,
    ):
        try:
            said = "".join(takewhile(lambda line: line != "}\n", process.stdout))
            assert said, log.read_text()
            yield Server(**json.loads(said + "}"), log=log)
        finally:
            process.terminate()
