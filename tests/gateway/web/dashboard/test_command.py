import json
import signal
import subprocess

import httpx
from click.testing import CliRunner

from gateway.cli.dashboard import dashboard
from tests.fakes.server import claim_port, until
from tests.support.hosting import hosted
from tests.support.site import PROGRAM


def test_it_serves_by_itself_and_opens_the_browser_until_ctrl_c(site):
    """The gateway here is up without the server that the settings name."""
    port, claim = claim_port()
    site.configure("web", listen=f"127.0.0.1:{port}")
    opened, browser = site.root / "opened", site.root / "browser"
    browser.write_text(f'#!/bin/sh\nprintf %s "$1" > "{opened}"\n')
    browser.chmod(0o700)
    env = site.env | {"BROWSER": str(browser)}
    with claim, hosted(site), subprocess.Popen([PROGRAM, "dashboard"], env=env, stdout=subprocess.PIPE) as process:
        try:
            link = until(lambda: opened.exists() and opened.read_text(), 60)
            assert link.startswith("http://127.0.0.1:") and f":{port}/" not in link
            assert "Open the dashboard" in httpx.get(link, trust_env=False).text
        finally:
            process.send_signal(signal.SIGINT)
        assert link in process.communicate(timeout=60)[0].decode()
    assert process.returncode == 0


def test_it_uses_the_gateways_server_when_that_answers(site):
    def command(*options):
        return json.loads(CliRunner().invoke(dashboard, [*options, "--json"], env=site.env).stdout)

    port, claim = claim_port()
    address = f"http://127.0.0.1:{port}"
    site.configure("web", listen=f"127.0.0.1:{port}")
    with claim, httpx.Client(base_url=address, headers={"Origin": address}, trust_env=False, timeout=60) as http:
        site.start()
        token = command("--no-open")["url"].removeprefix(f"{address}/signin?token=")
        assert "Everything is all right" in http.post("/signin", data={"token": token}, follow_redirects=True).text
        assert http.get("/api/jobs").status_code == 401

        site.configure("web", listen=f"0.0.0.0:{port}")
        assert command("--no-open")["url"].startswith(f"{address}/signin?token=")
        site.configure("web", public_url="https://ops.example.com/tickpost/")
        assert command("--no-open")["url"].startswith("https://ops.example.com/tickpost/signin?token=")
        command("--sign-out-all")
        assert http.get("/").status_code == 401


def test_it_is_refused_inside_a_run(site):
    site.env["TICKPOST_RUN_ID"] = "1"
    done = site.cli("dashboard", "--no-open")
    assert (done.returncode, done.stdout) == (2, "") and "inside a run" in done.stderr
