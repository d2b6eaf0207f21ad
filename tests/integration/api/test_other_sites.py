"""What other sites' pages and other programs on this machine can do to our ports: nothing."""

import asyncio
import base64
import contextlib
import hashlib
import http.server
import resource
import socket
import struct
import threading

import aiohttp
import pytest
import requests
from browser import CHROMIUM, browser_page
from crccheck.crc import Crc16Modbus
from support.own_network import in_own_network
from support.process import SERVER, Process, Server, wait_until
from support.rigs import scene_file

from franka_sim.robot.fci.robot import PROTOCOLS
from franka_sim.robot.fci.versions import LATEST

pytestmark = [pytest.mark.slow, pytest.mark.filterwarnings("ignore::urllib3.exceptions.InsecureRequestWarning")]
needs_chromium = pytest.mark.skipif(not CHROMIUM, reason="needs Chromium")

DIGEST = hashlib.sha256(b"admin#admin@franka").digest()
LOGIN = {"login": "admin", "password": base64.b64encode(",".join(map(str, DIGEST)).encode()).decode()}
CLOSE = bytes([9, 16, 3, 232, 0, 3, 6, 9, 0, 0, 255, 255, 60])
CLOSE += struct.pack("<H", Crc16Modbus.calc(CLOSE))
POLL = bytes.fromhex("09 04 07D0 0001 300F")
OPEN_SOCKET = """url => new Promise(done => {
    const socket = new WebSocket(url);
    socket.onopen = () => { socket.close(); done(true) };
    socket.onerror = () => done(false);
})"""
POST = "([url, body]) => fetch(url, {method: 'POST', mode: 'no-cors', body: new Uint8Array(body)}).catch(() => 0).then(() => 0)"  # noqa: E501
EMBED = "([tag, src]) => void document.body.append(Object.assign(document.createElement(tag), {src}))"


@pytest.fixture(scope="module")
def rig():
    tools = ("--tool", "left=robotiq-2f85", "--tool", "right=hand")
    with Server("--mobile-duo", *tools, "--spine", "--desk", "--desk-port", 8443, "--web", "--vr", "--lockstep") as rig:
        rig.viewer, rig.vr = rig.expect(r"viewer +(\S+)")[1], rig.expect(r"VR +(\S+)")[1]
        rig.desk = f"https://{rig.hosts['base']}:8443"
        yield rig


class Blank(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        self.send_response(200)
        self.send_header("Content-Type", "text/html")
        self.end_headers()
        self.wfile.write(b"<body>another site")

    def log_message(self, *_):
        pass


@contextlib.contextmanager
def page_of_another_site(host):
    with http.server.ThreadingHTTPServer((host, 0), Blank) as site, browser_page(800, 600) as page:
        threading.Thread(target=site.serve_forever, daemon=True).start()
        try:
            page.goto(f"http://{host}:{site.server_port}/")
            yield page
        finally:
            site.shutdown()


def statuses_of(page):
    """Fills with the status of each URL, also where the browser hides the answer from the page."""
    urls, statuses, devtools = {}, {}, page.context.new_cdp_session(page)
    devtools.on("Network.requestWillBeSent", lambda sent: urls.update({sent["request"]["url"]: sent["requestId"]}))
    devtools.on("Network.responseReceivedExtraInfo", lambda got: statuses.update({got["requestId"]: got["statusCode"]}))
    devtools.send("Network.enable")
    return lambda url: wait_until(lambda: page.wait_for_timeout(5) or statuses.get(urls.get(url)))


def ask(method, url, body=None, **headers):
    with requests.Session() as session:
        session.trust_env = False
        return session.request(method, url, json=body, headers=headers, verify=False, timeout=60)


def host_of(url):
    return url.split("/")[2].partition(":")[0]


@needs_chromium
@pytest.mark.parametrize("where", ["another host", "another port"])
def test_chromium_on_another_sites_page_is_refused_by_every_http_port(rig, where):
    api = rig.api.url
    with page_of_another_site("127.0.0.1" if where == "another host" else host_of(api)) as page:
        status = statuses_of(page)
        for url in (
            f"{api}/sim/pause",
            f"{api}/teleop/sim/stop",
            f"https://{rig.spine}/spine/api/spine:switch-on",
            f"{rig.desk}/admin/api/login",
            f"{rig.desk}/battery/api/wireless-charging:try-start",
        ):
            page.evaluate(POST, [url, []])
            assert status(url) == 403, url
        for url in (
            f"{api}/cameras/head/stream",
            f"{rig.viewer}/camera/head",
            f"{rig.vr}/status",
            f"{rig.desk}/sim/desk/about",
            f"https://{rig.spine}/spine/api/state",
        ):
            page.evaluate(EMBED, ["img", url])
            assert status(url) == 403, url
        for own in (rig.viewer, rig.desk):
            with page.expect_response(f"{own}/") as framed:
                page.evaluate(EMBED, ["iframe", own])
            assert framed.value.status == 403
        for url in (f"{rig.viewer}/console", f"{rig.viewer}/", f"{rig.vr}/socket"):
            assert not page.evaluate(OPEN_SOCKET, url.replace("http", "ws", 1)), url
        assert rig.api.state()["spine"]["state"] == "SwitchedOff" and not rig.api.health()["paused"]

        for own, path in ((rig.vr, "/socket"), (rig.viewer, "/console")):  # but a link to our pages works
            with page.expect_navigation(wait_until="commit") as followed:
                page.evaluate("url => void (location.href = url)", own)
            assert followed.value.status == 200
            assert page.evaluate(OPEN_SOCKET, own.replace("http", "ws", 1) + path)
        with page.expect_navigation(wait_until="commit") as followed:
            page.evaluate("url => void (location.href = url)", rig.desk)
        assert followed.value.status == 200


@needs_chromium
def test_chromium_cannot_put_commands_into_a_raw_port_or_push_its_client_out(rig):
    left, right = rig.hosts["left"], rig.hosts["right"]
    protocol = PROTOCOLS[LATEST]
    connect = protocol.request(next(iter(protocol.requests)), 1, version=LATEST, udp_port=9999)
    with page_of_another_site("127.0.0.1") as page, socket.create_connection((left, 54321), 30) as client:
        client.sendall(POLL)
        assert client.recv(99)
        for _ in range(5):
            page.evaluate(POST, [f"http://{left}:54321/", list(CLOSE)])
        page.evaluate(POST, [f"https://{left}:54321/", list(CLOSE)])
        assert not page.evaluate(OPEN_SOCKET, f"ws://{left}:54321/")
        for port in (1337, 1338):
            page.evaluate(POST, [f"http://{right}:{port}/", list(connect)])
        rig.expect(r"(?s)(speaks as a web browser.*){7}right: closing .* unknown command.*hand: closing")
        assert "connected (protocol" not in rig.log
        rig.api.step(3000)
        assert rig.api.state()["robots"]["left"]["hand_width"] > 0.08
        client.sendall(CLOSE)  # the same bytes from a real client
        assert client.recv(99)
        rig.api.step(3000)
        assert rig.api.state()["robots"]["left"]["hand_width"] < 0.01


def test_desks_socket_refuses_another_origin_even_with_a_login(rig):
    async def opens(origin):
        async with aiohttp.ClientSession(headers={"Authorization": "Basic YWRtaW46YWRtaW4="}) as session:
            try:
                async with session.ws_connect(f"{rig.desk}/desk/api/navigation/events", origin=origin, ssl=False):
                    return True
            except aiohttp.WSServerHandshakeError as error:
                return error.status

    assert [asyncio.run(opens(origin)) for origin in (None, rig.desk, "https://other.test")] == [True, True, 403]


def test_a_device_takes_any_name_from_a_program_but_not_from_a_browser(rig):
    state = f"https://{rig.spine}/spine/api/state"
    assert ask("GET", state, Host="spine.lab").ok
    assert ask("GET", state, Host="other.test", Origin="https://other.test").status_code == 403
    assert ask("GET", state, Host="other.test", **{"Sec-Fetch-Site": "same-origin"}).status_code == 403
    assert ask("GET", rig.desk, Host="other.test", **{"Sec-Fetch-Site": "none"}).status_code == 403
    assert ask("GET", f"{rig.desk}/sim/desk").status_code == 401


@pytest.mark.parametrize(
    "cookies",
    [
        "login@notebook=1",
        "app/theme=dark",
        'prefs={"a": [1, 2]}; flag',
        'open="quote',
        "name=\xe4",
        "authorization=x",
        pytest.param("; ".join(f"big{n}={'x' * 4000}" for n in range(12)), id="48 kB"),
    ],
)
def test_another_programs_cookies_break_nothing(rig, cookies):
    for url in (rig.viewer, rig.vr, f"{rig.api.url}/sim/health", f"https://{rig.spine}/spine/api/state"):
        assert ask("GET", url, Cookie=cookies).ok, url
    session = ask("POST", f"{rig.desk}/admin/api/login", LOGIN, Cookie=cookies).text
    assert ask("GET", f"{rig.desk}/api/system", Cookie=f"{cookies}; authorization={session}; {cookies[:50]}").ok
    assert ask("GET", f"{rig.desk}/api/system", Cookie=cookies).status_code == 401


@needs_chromium
def test_two_viewers_on_one_host_keep_their_own_cookies_which_hold_no_token():
    with Server("--web", "--lockstep", "--api-token", "first-secret") as first:
        host = host_of(first.api.url)
        flags = ("--web", "--web-host", host, "--web-port", 8081, "--lockstep", "--api-token", "second-secret")
        with Server(*flags) as second, page_of_another_site(host) as page:
            page.evaluate("""() => { document.cookie = 'me@notebook={"a": 1}' }""")
            for server in (first, second):
                page.goto(server.expect(r"viewer +(\S+)")[1], wait_until="commit")
            for port in (8080, 8081):
                assert page.goto(f"http://{host}:{port}/alive").status == 200
                assert page.evaluate(OPEN_SOCKET, f"ws://{host}:{port}/console")
            cookies = page.context.cookies()
            assert len(cookies) == 3 and not any("secret" in cookie["value"] for cookie in cookies)


def test_with_every_other_port_of_the_largest_cell_full_the_api_and_a_desk_answer(tmp_path):
    arms = "".join(f'arms.a{n} = {{ position = [{2 * n}, 0, 0], tool = "hand" }}\n' for n in range(16))
    flags = ("--scene", scene_file(tmp_path, arms, "cell"), "--lockstep", "--desk", "--desk-port", 8443)
    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    with contextlib.ExitStack() as stack:
        stack.callback(resource.setrlimit, resource.RLIMIT_NOFILE, (soft, hard))
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 4096), hard))
        limit = lambda: resource.setrlimit(resource.RLIMIT_NOFILE, (1024, 1024))  # noqa: E731
        server = stack.enter_context(Server(*flags, preexec_fn=limit))
        for host in server.hosts.values():
            for port, count in ((8443, 100), (1337, 20), (1338, 20)):
                held = [stack.enter_context(socket.create_connection((host, port), 30)) for _ in range(count)]
                with contextlib.suppress(ConnectionResetError):
                    assert held[0].recv(1) == b""  # so that port is full
        assert server.api.reset(seed=1) and server.api.cameras()  # the latter starts a worker
        assert ask("POST", f"https://{host}:8443/admin/api/login", LOGIN).ok


@in_own_network
def test_a_second_server_without_the_apis_port_fails_and_its_advice_works():
    with Process([*SERVER, "--lockstep"]) as first:
        first.expect("ready: ", 120)
        with Process([*SERVER, "--host", "127.0.0.2"]) as second:
            assert second.process.wait(60) == 2
            advice = second.expect(r"control API \((--address-block \S+) .*--api-port.*--no-api")[1]
        with Process([*SERVER, "--lockstep", *advice.split()]) as second:
            second.expect(r"(?s)control API +http://127.0.1.1:8337.*ready: ", 120)
