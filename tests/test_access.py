"""A service with no key keeps other web sites out, and bounds what it reads."""

import json
import socket
import time
from contextlib import nullcontext

import pytest

from kit import Server, draw, encode
from test_operations import start_upload, status_of
from wildkey.base.errors import InputError
from wildkey.service.server import refuse_open_project
from wildkey.service.settings import ServiceSettings

FUNGUS = encode(draw(2, 80))


@pytest.fixture(scope="module")
def proxied(fungi_bundle):
    hosts = "Wildkey:8000, https://Lab.example/wildkey/ *.portal.example"
    settings = {"allowed_hosts": hosts, "cors_origins": "https://app.example/", "upload_timeout": 2}
    with Server("--fungi", fungi_bundle, "--plants", "none", **settings) as running:
        yield running


@pytest.mark.parametrize("host", ["localhost", "LOCALHOST.:8000", "a.localhost", "192.168.1.20:8000", "[::1]:8000"])
def test_localhost_and_addresses_are_answered(server, host):
    assert server.fungus(FUNGUS, headers={"Host": host}).status_code == 200


@pytest.mark.parametrize(
    "host", ["other.example", "localhost.other.example", "127.0.0.1.other.example", "a@localhost", "wildkey", "["]
)
def test_foreign_host_names_reach_only_the_probes(server, host):
    for path in ("/", "/models", "/metrics", "/openapi.json"):
        response = server.http.get(path, headers={"Host": host})
        assert (response.status_code, response.json()["code"]) == (403, "host_not_allowed")
    assert "WILDKEY_ALLOWED_HOSTS" in server.fungus(FUNGUS, headers={"Host": host}).json()["detail"]
    assert [server.http.get(path, headers={"Host": host}).status_code for path in ("/healthz", "/readyz")] == [200, 200]


def test_allowed_hosts_are_answered(proxied):
    expected = {"wildkey:8000": 200, "lab.example": 200, "a.portal.example": 200, "localhost": 200}
    expected |= {"xportal.example": 403, "a.lab.example": 403}
    assert {host: proxied.http.get("/models", headers={"Host": host}).status_code for host in expected} == expected


@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://other.example", "Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "https://other.example"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:8000"}, 403),
        ({"Origin": "http://localhost:3000", "Host": "localhost:8000", "Sec-Fetch-Site": "same-site"}, 403),
        ({"Origin": "http://192.168.1.20:8000", "Host": "192.168.1.20:8000"}, 200),
        ({"Origin": "https://proxy.example", "Sec-Fetch-Site": "same-origin"}, 200),
        ({"Origin": "http://lab.example"}, 200),  # a proxy that replaces the Host header
        ({"Origin": "https://app.example", "Sec-Fetch-Site": "cross-site"}, 200),
    ],
)
def test_posts_from_other_sites_are_refused_before_the_upload(proxied, headers, status):
    headers = {name.lower(): value for name, value in headers.items()}
    share_sent = 1 if status == 200 else 0
    assert status_of(start_upload(proxied, "/fungi/observations", {"images": FUNGUS}, share_sent, headers)) == status


def test_a_link_from_another_site_opens_the_page(server):
    assert server.http.get("/?from=newsletter", headers={"Sec-Fetch-Site": "cross-site"}).status_code == 200


def connect(server, first_bytes=b""):
    connection = socket.create_connection(("127.0.0.1", server.port), timeout=30)
    connection.sendall(first_bytes)
    return connection


def test_half_a_header_loses_its_connection(proxied):
    silent, half = connect(proxied), connect(proxied, b"POST /fungi/observations HTTP/1.1\r\nHost: loc")
    dribbling = connect(proxied, b"HEAD /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n")
    assert dribbling.recv(4096).startswith(b"HTTP/1.1 200")
    dribbling.sendall(b"GET /healthz HTTP/1.1\r\nX-Slow: ")
    with dribbling, pytest.raises(ConnectionError):
        for _ in range(300):
            dribbling.sendall(b"a")
            time.sleep(0.1)
    with silent, half:
        assert silent.recv(1) == half.recv(1) == b""


@pytest.mark.parametrize(
    ("start", "code"),
    [
        (b"GET /" + b"a" * 70_000, "header_too_large"),
        (b"GET / HTTP/1.1\r\nX-Long: " + b"a" * 70_000 + b"\r\n\r\n", "header_too_large"),
        (b"GET / HTTP/1.1\r\n" + b"X-Many: a\r\n" * 7_000, "header_too_large"),
        (b"no request at all\r\n\r\n", "bad_http"),
    ],
    ids=["url", "long", "many", "garbled"],
)
def test_an_endless_or_garbled_header_is_refused(server, start, code):
    with connect(server, start) as connection:
        assert json.loads(connection.recv(4096).partition(b"\r\n\r\n")[2])["code"] == code


@pytest.mark.parametrize(
    ("settings", "is_refused"),
    [
        ({"host": "0.0.0.0"}, True),
        ({"published_host": "plots.example.org"}, True),
        ({"host": "0.0.0.0", "api_key": "a long secret"}, False),
        ({"host": "0.0.0.0", "published_host": "127.0.0.1"}, False),
        ({"host": "::1"}, False),
        ({"host": "localhost"}, False),
    ],
)
def test_a_project_that_others_can_reach_needs_a_key(settings, is_refused):
    with pytest.raises(InputError, match="needs a key") if is_refused else nullcontext():
        refuse_open_project(ServiceSettings(**settings))
