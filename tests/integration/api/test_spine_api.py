"""The spine over HTTPS, called as franka_ros2's spine client calls it."""

import re
from concurrent.futures import ThreadPoolExecutor

import pytest
import requests
import yaml
from support.process import ROOT, Process, free_block, script, wait_until

from franka_sim.server.services.device_routes import ROUTES

MOVE = {"position": 60, "velocity": 100, "acceleration": 200, "deceleration": 200}


def api(url, cert):
    def call(route, method=None, **options):
        with requests.Session() as session:
            session.trust_env = False
            method = method or ROUTES[route]
            headers = {"Content-Type": "application/json"}
            return session.request(
                method, f"{url}/spine/api/{route}", headers=headers, verify=cert, timeout=30, **options
            )

    return call


@pytest.fixture(params=["own address", "base address", "stub"])
def spine(request):
    """The certificate is verified, so it must name each address."""
    if request.param == "stub":
        with Process([script("run-franka-spine-stub"), "--host", f"{free_block()}.13", "--port", "8443"]) as stub:
            yield api(*stub.expect(r"ready: (\S+)/spine/api, certificate (.*)\n").groups())
    else:
        server = request.getfixturevalue("mobile")
        address = server.spine if request.param == "own address" else f"{server.hosts['base']}:8443"
        yield api(f"https://{address}", server.expect(r"certificate +(.*)")[1])


@pytest.mark.conformance
def test_a_session_of_the_official_client(spine):
    assert spine("parameters").json() == {"user_limits": {"lower_limit_in_mm": 0, "upper_limit_in_mm": 770}}
    assert spine("state").json() == "SwitchedOff"
    assert spine("motion-mm:start", json=MOVE).status_code == 424
    assert spine("spine:switch-on").json() == "SwitchedOn"
    assert spine("motion-mm:start", json=MOVE).json() == "Finished"
    assert spine("position-mm").json() == {"position": 60}
    assert spine("motion-mm:start", json=MOVE | {"position": 771}).status_code == 400
    with ThreadPoolExecutor() as pool:
        move = pool.submit(spine, "motion-mm:start", json=MOVE | {"position": 770, "velocity": 20})
        wait_until(lambda: spine("position-mm").json()["position"] > 60)
        assert spine("motion-mm:start", json=MOVE).status_code == 424
        halt = spine("motion:halt", "POST")
        assert halt.status_code == 404 and "motion:quick-stop" in halt.text
        halted_at = spine("position-mm").json()["position"]
        wait_until(lambda: spine("position-mm").json()["position"] > halted_at + 5)
        assert spine("motion:quick-stop").ok
        assert move.result().json() == "QuickStop"
    assert spine("state").json() == "SwitchedOff"


def test_bad_requests(spine):
    assert spine("motion-mm:start", data="{").status_code == 400
    assert spine("motion-mm:start", data="[" * 1000).status_code == 400
    assert spine("motion-mm:start", data=" " * 5000).status_code == 413
    assert "position" in spine("motion-mm:start", data='{"position": NaN}').json()["message"]
    assert spine("state", "POST").status_code == 405
    assert spine("nothing", "GET").status_code == 404


def test_the_stub_s_other_flags(mobile):
    cert = mobile.expect(r"certificate +(.*)")[1]
    command = [script("run-franka-spine-stub"), "--host", f"{free_block()}.13", "--port", "8443"]
    with Process([*command, "--no-tls", "--initial-position", "0.8", "--upper-limit", "0.85"]) as stub:
        spine = api(stub.expect(r"ready: (http:\S+)/spine")[1], None)
        assert spine("position-mm").json() == {"position": 800}
        assert spine("parameters").json()["user_limits"]["upper_limit_in_mm"] == 850
    with Process([*command, "--cert", cert, "--key", cert.replace("cert.pem", "key.pem")]) as stub:
        # The user's certificate is served as it is: it names other addresses.
        spine = api(stub.expect(r"ready: (\S+)/spine")[1], cert)
        with pytest.raises(requests.exceptions.SSLError, match="mismatch"):
            spine("state")


def test_the_openapi_document_lists_the_routes():
    paths = yaml.safe_load((ROOT / "protocols" / "spine.openapi.yaml").read_text())["paths"]
    assert {re.sub("^/", "", path): next(iter(item)).upper() for path, item in paths.items()} == ROUTES
