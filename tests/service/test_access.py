import pytest

from biasvar.store.tokens import create_token, revoke_token
from tests.service.calls import SPEC, app_on, configured, problem

BROWSER = {"Accept": "text/html,*/*;q=0.8"}
LINK = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Mode": "navigate", "Sec-Fetch-Dest": "document"}


@pytest.fixture
def guarded(sqlite_database):
    """A client of an application that is told it has a public address. Nothing listens."""
    return app_on(sqlite_database, "0.0.0.0").test_client()


@pytest.fixture
def secret(sqlite_database):
    return create_token(sqlite_database, "writer", "write")[1]


def bearer(secret):
    return {"Authorization": f"Bearer {secret}"}


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "127.0.0.1:8000"},
        {"Host": "[::1]:8000"},
        {"Host": "LOCALHOST"},
        {"Host": "localhost:8000", "Origin": "http://localhost:8000"},
        {"Origin": "http://localhost", "Sec-Fetch-Site": "same-origin"},
        bearer("left over from another service"),
    ],
)
def test_on_loopback_programs_and_the_services_own_pages_need_no_token(sqlite_api, headers):
    assert sqlite_api.post("/v1/experiments", json=SPEC, headers=headers).status_code == 202


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "other.example"},
        {"Host": "127.0.0.1.other.example:8000"},
        {
            "Host": "other.example",
            "Origin": "http://other.example",
            "Sec-Fetch-Site": "same-origin",
        },
        {"Origin": "https://other.example"},
        {"Origin": "null"},
        {"Host": "localhost:8000", "Origin": "http://localhost:3000"},
        {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "script"},
        {"Sec-Fetch-Site": "same-site"},
        LINK | {"Sec-Fetch-Dest": "iframe"},
    ],
)
def test_on_loopback_another_site_can_neither_submit_nor_read(sqlite_api, headers):
    problem(sqlite_api.post("/v1/experiments", json=SPEC, headers=headers), 403, "forbidden")
    for path in ("/v1/experiments", "/", "/metrics"):
        problem(sqlite_api.get(path, headers=headers), 403, "forbidden")
    assert sqlite_api.get("/v1/experiments").json["items"] == []


def test_another_site_may_link_to_a_page_but_not_post_a_form(sqlite_api):
    assert sqlite_api.get("/", headers=LINK).status_code == 200
    problem(sqlite_api.post("/v1/examples/diabetes", headers=LINK), 403, "forbidden")


def test_on_a_public_address_every_route_needs_a_token_but_the_probes_and_signing_in(guarded):
    open_paths = set()
    for rule in guarded.application.url_map.iter_rules():
        _, path = rule.build(dict.fromkeys(rule.arguments, 1) | {"name": "swagger-ui.css"}, False)
        for method in rule.methods - {"OPTIONS"}:
            response = guarded.open(path, method=method)
            if response.status_code == 401:
                assert response.headers["WWW-Authenticate"].startswith("Bearer")
            elif not path.startswith("/static/"):
                open_paths.add(path)
    assert open_paths == {"/healthz", "/readyz", "/sign-out"}


@pytest.mark.parametrize("host", ["::", "", "192.0.2.1", "stats.example"])
def test_any_address_but_loopback_requires_tokens(sqlite_database, host):
    problem(app_on(sqlite_database, host).test_client().get("/v1/results"), 401, "unauthorized")


def test_behind_a_proxy_loopback_can_require_tokens_and_take_any_host(sqlite_database, secret):
    with configured(sqlite_database, require_tokens=True) as database:
        api = app_on(database).test_client()
        problem(api.get("/v1/results"), 401, "unauthorized")
        headers = bearer(secret) | {"Host": "stats.example"}
        assert api.get("/v1/results", headers=headers).status_code == 200


def test_a_read_only_token_reads_and_changes_nothing(guarded, sqlite_database, secret):
    address = guarded.post("/v1/experiments", json=SPEC, headers=bearer(secret)).location
    reader = bearer(create_token(sqlite_database, "reader", "read")[1])
    assert guarded.get(address, headers=reader).status_code == 200
    for method, path in [("POST", "/v1/datasets"), ("PATCH", address), ("DELETE", address)]:
        problem(guarded.open(path, method=method, headers=reader), 403, "forbidden")


def test_a_revoked_token_stops_working_at_once(database):
    api = app_on(database, "0.0.0.0").test_client()
    token, secret = create_token(database, "leaver", "write")
    assert api.get("/metrics", headers=bearer(secret)).status_code == 200
    revoke_token(database, token.id)
    for wrong in (secret, token.id, "", "é\x00"):
        problem(api.get("/metrics", headers=bearer(wrong)), 401, "unauthorized")


def test_a_browser_signs_in_and_out(guarded, secret):
    form = guarded.get("/?status=queued", headers=BROWSER)
    assert (form.status_code, form.mimetype) == (401, "text/html")
    assert 'value="/?status=queued"' in form.text
    assert "revoked" in guarded.post("/sign-in", data={"token": "wrong"}).text
    signed_in = guarded.post("/sign-in", data={"token": secret, "next": "/?status=queued"})
    assert (signed_in.status_code, signed_in.location) == (303, "/?status=queued")
    assert "HttpOnly" in signed_in.headers["Set-Cookie"]
    assert guarded.get("/", headers=BROWSER).status_code == 200
    assert guarded.post("/v1/experiments", json=SPEC).status_code == 202
    guarded.post("/sign-out")
    assert guarded.get("/", headers=BROWSER).status_code == 401


def test_the_cookie_does_not_serve_another_site(guarded, secret):
    guarded.post("/sign-in", data={"token": secret})
    response = guarded.post("/v1/experiments", json=SPEC, headers={"Sec-Fetch-Site": "same-site"})
    problem(response, 403, "forbidden")


def test_the_cookie_of_an_https_site_is_never_sent_without_tls(guarded, secret):
    response = guarded.post(
        "/sign-in", data={"token": secret}, headers={"Origin": "https://localhost"}
    )
    assert "Secure" in response.headers["Set-Cookie"]


@pytest.mark.parametrize(
    "destination",
    ["https://other.example", "//other.example", "/\\other.example", "/\t/other.example"],
)
def test_signing_in_never_leads_to_another_site(guarded, secret, destination):
    assert guarded.post("/sign-in", data={"token": secret, "next": destination}).location == "/"
