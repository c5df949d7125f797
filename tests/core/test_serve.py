import os
import signal
import socket
import stat

import httpx2
import pytest

from tests.server import wait_for


def web_process(turnlight):
    [pid] = os.popen(f"pgrep -P {turnlight.process.pid} -f spawn_main").read().split()
    return int(pid)


@pytest.mark.first_start
def test_a_first_start_makes_private_keys_and_serves_until_ctrl_c(turnlight):
    turnlight.start()
    for number in (signal.SIGINT, signal.SIGHUP):
        os.kill(web_process(turnlight), number)  # It leaves the terminal's signals to its parent.
    with httpx2.Client(base_url=turnlight.url, trust_env=False) as client:
        assert client.get("/healthz").status_code == 200
        assert client.get(turnlight.setup_link).status_code == 200
        assert client.get("/static/css/base.css").status_code == 200
        assert "Traceback" not in client.get("/nowhere").text
    assert {stat.S_IMODE(path.stat().st_mode) for path in turnlight.home.glob("*.key")} == {0o600}

    os.killpg(turnlight.process.pid, signal.SIGINT)

    assert turnlight.process.wait(30) == 0
    assert "Traceback" not in turnlight.log.read_text()
    wait_for(lambda: not turnlight.pids(), timeout=30)


@pytest.mark.parametrize("victim", ["parent", "web"])
def test_kill_9_of_either_process_leaves_nothing_behind(turnlight, victim):
    turnlight.start()
    assert httpx2.get(turnlight.url, headers={"Host": "elsewhere.test"}, trust_env=False).status_code == 400

    os.kill(turnlight.process.pid if victim == "parent" else web_process(turnlight), signal.SIGKILL)

    assert turnlight.process.wait(30) != 0
    wait_for(lambda: not turnlight.pids(), timeout=30)
    assert turnlight.port_is_free()


def test_a_port_in_use_is_refused(turnlight):
    with socket.create_server(("127.0.0.1", turnlight.port), reuse_port=True):
        done = turnlight.run("serve", "--port", turnlight.port, check=False)

    assert done.returncode == 1
    assert f"Cannot listen on 127.0.0.1:{turnlight.port}" in done.stderr
