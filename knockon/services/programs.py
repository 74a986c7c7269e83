"""Finding, or fetching once, the programs that the local services need."""

import asyncio
import os
import re
import shutil
import subprocess
import tempfile
from collections.abc import Callable
from pathlib import Path

from knockon.downloads import cache, cached
from knockon.portfolio.errors import Unavailable

NEO4J_VERSION = "5.26.30"
JAVA_VERSIONS = (17, 21)
"""The ones that this Neo4j supports."""

_JAVA = "openjdk 21.*"
_POM = f"""<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>knockon</groupId><artifactId>neo4j-server</artifactId><version>1</version>
  <packaging>pom</packaging>
  <dependencies><dependency>
    <groupId>org.neo4j</groupId><artifactId>neo4j</artifactId><version>{NEO4J_VERSION}</version>
  </dependency></dependencies>
</project>
"""

Say = Callable[[str], None]


def java(say: Say) -> Path:
    found = shutil.which("java")
    if found:
        banner = subprocess.run([found, "-version"], capture_output=True, text=True).stderr
        version = re.search(r'version "(\d+)', banner)
        if version and int(version[1]) in JAVA_VERSIONS:
            return Path(found)
    return _conda("java-21", [_JAVA], say) / "lib/jvm/bin/java"


def valkey(say: Say) -> Path:
    found = shutil.which("valkey-server")
    return (
        Path(found) if found else _conda("valkey", ["valkey-server >=8"], say) / "bin/valkey-server"
    )


def neo4j_jars(say: Say) -> Path:
    """The folder of Neo4j's jars. Maven resolves them, so that a company's mirror applies."""

    def fetch(folder: Path) -> None:
        environment = dict(os.environ)
        maven = shutil.which("mvn") if shutil.which("java") else None
        if maven is None:
            prefix = _conda("maven", ["maven 3.*", _JAVA], say)
            maven, environment["JAVA_HOME"] = str(prefix / "bin/mvn"), str(prefix / "lib/jvm")
        say(f"Downloading Neo4j {NEO4J_VERSION} with Maven (once, about 125 MB)")
        with tempfile.TemporaryDirectory() as project:
            Path(project, "pom.xml").write_text(_POM)
            goal = "org.apache.maven.plugins:maven-dependency-plugin:3.6.1:copy-dependencies"
            options = ["-DincludeScope=runtime", "-Dmdep.prependGroupId=true"]
            maven_run = subprocess.run(
                [maven, "--batch-mode", "--quiet", goal, *options, f"-DoutputDirectory={folder}"],
                cwd=project,
                env=environment,
                stdout=subprocess.PIPE,
                stderr=subprocess.STDOUT,
                text=True,
            )
        if maven_run.returncode:
            raise Unavailable(f"Maven could not fetch Neo4j:\n{maven_run.stdout.strip()[:1500]}")

    return cached(f"neo4j-{NEO4J_VERSION}", fetch)


def _conda(name: str, packages: list[str], say: Say) -> Path:
    async def install(prefix: Path) -> None:
        import rattler

        channel = os.environ.get("KNOCKON_CONDA_CHANNEL") or "conda-forge"
        records = await rattler.solve(
            [channel],
            packages,
            gateway=rattler.Gateway(cache_dir=cache() / "conda/index"),
            virtual_packages=rattler.VirtualPackage.detect(),
        )
        await rattler.install(
            records, prefix, cache_dir=cache() / "conda/packages", show_progress=False
        )

    def fetch(prefix: Path) -> None:
        say(f"Downloading {name} from conda-forge (once)")
        try:
            asyncio.run(install(prefix))
        except Exception as error:  # rattler's errors share no base class
            raise Unavailable(f"Could not fetch {name} from conda-forge: {error}") from error

    return cached(name, fetch)
