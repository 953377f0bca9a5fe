"""schemathesis holds a real server against the committed `openapi.yaml`."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from factory import MESSAGES
from live_server import OWNER_TOKEN, QUICK, serving
from paths import ROOT

CONTRACT = ROOT / "openapi.yaml"
CASES = os.environ.get("KEYTUNE_FUZZ_CASES", "10")
CONFIG = """
[checks]
# A schema cannot say that a session has no examples, or that a context is too long for its model.
positive_data_acceptance.expected-statuses = ["2xx", "304", "403", "404", "409", "422", "429"]
negative_data_rejection.expected-statuses = ["4xx"]  # its own list lacks 413

[[operations]]
exclude-name = "DELETE /v1/sessions/{{session_id}}"
parameters = {{ session_id = "{session}", run_id = "{run}" }}
"""


@pytest.mark.slow
def test_no_request_gets_a_500_or_an_answer_outside_the_contract(tmp_path):
    with serving(tmp_path / "home") as server:
        session = server.session(MESSAGES[:20])
        session.follow(run := session.train(**QUICK))
        (tmp_path / "schemathesis.toml").write_text(CONFIG.format(session=session.id, run=run))
        command = [Path(sys.executable).with_name("schemathesis"), "run", CONTRACT, "--url", server.url]
        command += ["--header", f"Authorization: Bearer {OWNER_TOKEN}", "--checks=all", "--seed=0"]
        result = subprocess.run(
            [*command, f"--max-examples={CASES}"], cwd=tmp_path, capture_output=True, text=True
        )
    assert result.returncode == 0, result.stdout
