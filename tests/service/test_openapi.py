import subprocess
import sys
from contextlib import closing

import httpx
import jsonschema
import pytest
from openapi_spec_validator import OpenAPIV31SpecValidator

from tests.browser import browser, complaints, page  # noqa: F401
from tests.servers import Command
from tests.service.calls import CSV, SPEC

# The schema cannot say that a formula must parse or a cursor be genuine, so 422 answers some
# requests that it allows.
SCHEMATHESIS = """
[checks.positive_data_acceptance]
expected-statuses = ["2xx", "404", "409", "422"]
[checks.negative_data_rejection]
expected-statuses = ["400", "404", "405", "422"]
"""


@pytest.fixture
def document(sqlite_api):
    return sqlite_api.get("/openapi.json").json


def operations(document):
    return [operation for path in document["paths"].values() for operation in path.values()]


def test_the_document_is_valid_openapi_3_1(document):
    OpenAPIV31SpecValidator(document).validate()


def test_every_route_is_documented_but_the_pages(sqlite_api, document):
    documented = {operation["operationId"] for operation in operations(document)}
    undocumented = {
        rule.rule
        for rule in sqlite_api.application.url_map.iter_rules()
        if rule.endpoint.rpartition(".")[2] not in documented
        and not rule.endpoint.startswith("web.")
        and not rule.rule.startswith("/docs")
    }
    assert undocumented == {"/openapi.json", "/sign-in", "/sign-out"}


def test_every_json_body_has_an_example_that_fits_its_schema(document):
    bodies = [
        content
        for operation in operations(document)
        for part in (operation.get("requestBody", {}), *operation["responses"].values())
        for media_type, content in part.get("content", {}).items()
        if media_type.endswith("json")
    ]
    assert len(bodies) > len(operations(document))
    for body in bodies:
        jsonschema.validate(
            body["example"], body["schema"] | {"components": document["components"]}
        )


def test_the_example_spec_runs(sqlite_api, document):
    body = document["paths"]["/v1/experiments"]["post"]["requestBody"]["content"]
    spec = body["application/json"]["example"]
    assert sqlite_api.post("/v1/experiments", json=spec).status_code == 202


def test_schemathesis_finds_no_disagreement(tmp_path):
    (tmp_path / "schemathesis.toml").write_text(SCHEMATHESIS)
    with closing(Command(tmp_path, "serve", "--port=0", "--workers=1")) as server:
        with httpx.Client(base_url=server.url, timeout=None) as client:
            client.post("/v1/datasets", content=CSV)
            client.post("/v1/experiments", json=SPEC, headers={"Prefer": "wait=300"})
        command = [sys.executable, "-m", "schemathesis.cli", "run", f"{server.url}/openapi.json"]
        options = ["--checks=all", "--seed=0", "--max-examples=5"]
        done = subprocess.run(
            [*command, *options, "--suppress-health-check=all", "--request-timeout=300"],
            cwd=tmp_path,
            capture_output=True,
            text=True,
        )
    assert done.returncode == 0, done.stdout + done.stderr


def test_the_docs_page_calls_the_api_with_nothing_from_another_host(served, page):  # noqa: F811
    page.goto(f"{served.url}/docs")
    page.get_by_text("Check that the process is up.").click()
    page.get_by_role("button", name="Try it out").click()
    with page.expect_response(f"{served.url}/healthz") as answer:
        page.get_by_role("button", name="Execute").click()
    assert answer.value.json() == {"status": "ok"}
