"""A PostgreSQL server of the tests' own, on loopback."""

import itertools
import os
import shutil
import subprocess
import tempfile
from pathlib import Path

from tests.fakes.server import claim_port

MISSING = "PostgreSQL's server is not installed (no initdb), so only SQLite is tested"


def find_programs():
    folders = [*sorted(map(str, Path("/usr/lib/postgresql").glob("*/bin")), reverse=True), os.environ["PATH"]]
    found = shutil.which("initdb", path=os.pathsep.join(folders))
    return found and Path(found).resolve().parent


class Postgres:
    """Without `durable` it skips its syncs, which only a power cut would show."""

    def __init__(self, durable=False):
        self._programs, self._durable = find_programs(), durable
        self._user = "postgres" if os.geteuid() == 0 else None  # the server refuses to run as root
        self._schemas = itertools.count()

    def __enter__(self):
        self._folder = Path(tempfile.mkdtemp(prefix="tickpost-postgres-"))
        self.port, self._claim = claim_port()
        self.url = f"postgresql://postgres@127.0.0.1:{self.port}/postgres"
        if self._user:
            shutil.chown(self._folder, self._user)
        self._run("initdb", "--auth=trust", "--username=postgres", "--encoding=UTF8", "--no-sync")
        self.start()
        return self

    def __exit__(self, *error):
        if (self._folder / "data/postmaster.pid").exists():
            self.stop()
        self._claim.close()
        shutil.rmtree(self._folder)

    def start(self):
        options = f"-h 127.0.0.1 -p {self.port} -k {self._folder} -c fsync={'on' if self._durable else 'off'}"
        self._run("pg_ctl", "--wait", "--log=log", f"--options={options}", "start")

    def stop(self):
        """As a crash would."""
        self._run("pg_ctl", "--wait", "--mode=immediate", "stop")

    def empty_store(self):
        """The address of a schema that nothing else uses."""
        import psycopg

        name = f"store_{next(self._schemas)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE SCHEMA {name}")
        return f"{self.url}?options=-csearch_path%3D{name}"

    def _run(self, program, *arguments):
        command = [self._programs / program, "--pgdata=data", *arguments]
        subprocess.run(command, user=self._user, cwd=self._folder, check=True, stdout=subprocess.DEVNULL)
