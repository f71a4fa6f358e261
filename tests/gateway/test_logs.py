import json
import logging

import pytest

from gateway.config import LogSettings
from gateway.logs import log, start_logging
from gateway.secrets import Secrets


@pytest.fixture
def logged(capsys, monkeypatch):
    def logged(format):
        monkeypatch.setattr(logging.getLogger(), "handlers", [])
        start_logging(LogSettings(format=format), Secrets({"SLACK_BOT_TOKEN": "periwinkle-4471"}))
        log.info("run failed", job="two words", cause="line one\nperiwinkle-4471", tries=2, silent=None)
        logging.getLogger("httpx").info("GET /periwinkle-4471")
        try:
            raise ValueError("bad periwinkle-4471")
        except ValueError:
            logging.getLogger("aiohttp").exception("It broke\nbadly")
        logging.captureWarnings(False)
        return capsys.readouterr().err.splitlines()

    return logged


def test_an_event_is_one_readable_line_without_secrets(logged):
    own, library = logged("text")
    assert own.endswith('INFO    run failed job="two words" cause="line one\\n[redacted]" tries=2')
    assert 'It broke badly from=aiohttp error="ValueError: bad [redacted]" at=' in library


def test_json_is_an_option(logged):
    own, _ = map(json.loads, logged("json"))
    assert (own["level"], own["event"], own["cause"], own["tries"]) == ("info", "run failed", "line one\n[redacted]", 2)
