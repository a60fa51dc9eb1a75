import io

import pytest

from biasvar.core.reading import read_table
from tests.service.calls import CSV, app_on, configured, dataset_spec, pointers, problem, submitted


def as_file(text):
    return io.BytesIO(text.encode()), "data.csv"


def test_an_upload_says_how_it_was_read(api):
    response = api.post("/v1/datasets", data="size,kind\n1.5,a\n,b\n3,a\n4,a\n")
    dataset = response.json
    assert (response.status_code, dataset["rows"]) == (201, 4)
    assert dataset["columns"] == [
        {"name": "size", "type": "number", "missing": 1},
        {"name": "kind", "type": "category", "missing": 0},
    ]
    assert api.get(response.location).json == dataset


def test_a_table_is_stored_once_however_it_is_sent(api):
    kinds = ["text/csv", "application/x-www-form-urlencoded", "multipart/form-data", None]
    ids = {api.post("/v1/datasets", data=CSV, content_type=kind).json["id"] for kind in kinds}
    ids.add(api.post("/v1/datasets", data={"file": as_file(CSV)}).json["id"])
    assert [dataset["id"] for dataset in api.get("/v1/datasets").json["items"]] == list(ids)


def test_options_come_as_query_parameters_or_form_fields(sqlite_api):
    text = "a;b\n1,250;1\n2,500;2\n"
    by_query = sqlite_api.post("/v1/datasets?decimal=comma&header_rows=1", data=text)
    by_form = sqlite_api.post("/v1/datasets", data={"file": as_file(text), "decimal": "point"})
    assert (by_query.json["preview"][0]["a"], by_form.json["preview"][0]["a"]) == (1.25, 1250)


def test_a_misspelt_option_suggests_the_right_one(sqlite_api):
    response = sqlite_api.post("/v1/datasets?decimals=comma", data=CSV)
    assert "'decimal'" in problem(response, 422, "invalid_parameter")["detail"]


@pytest.mark.parametrize("body", [b"", b"PAR1 cut short"])
def test_a_file_that_cannot_be_read_is_invalid_data(sqlite_api, body):
    problem(sqlite_api.post("/v1/datasets", data=body), 422, "invalid_data")


def test_a_form_without_the_file_field_names_it(sqlite_api):
    response = sqlite_api.post("/v1/datasets", data={"table": as_file(CSV)})
    assert pointers(problem(response, 422, "invalid_parameter")) == ["/file"]


def test_uploads_and_specs_each_have_their_own_limit(sqlite_database):
    with configured(sqlite_database, {"upload_bytes": len(CSV), "body_bytes": 10}) as database:
        api = app_on(database).test_client()
        assert api.post("/v1/datasets", data=CSV).status_code == 201
        upload = problem(api.post("/v1/datasets", data=CSV + "\n"), 413, "too_large")
        spec = problem(api.post("/v1/experiments", data=" " * 11), 413, "too_large")
    assert "BIASVAR_MAX_UPLOAD_BYTES" in upload["detail"]
    assert "BIASVAR_MAX_BODY_BYTES" in spec["detail"]


def test_datasets_are_paged_newest_first(api):
    ids = [api.post("/v1/datasets", data=f"x,y\n{i},1\n2,3\n").json["id"] for i in range(3)]
    first = api.get("/v1/datasets?limit=2").json
    second = api.get(f"/v1/datasets?limit=2&cursor={first['next_cursor']}").json
    assert [dataset["id"] for dataset in first["items"] + second["items"]] == ids[::-1]
    assert second["next_cursor"] is None


def test_a_downloaded_table_is_the_one_that_was_uploaded(sqlite_api):
    uploaded = sqlite_api.post("/v1/datasets", data="n,c,d\n1,a,2020-01-02\n,a,\n2,b,2021-03-04\n")
    downloaded = sqlite_api.get(uploaded.location + "/table").data
    assert read_table(downloaded).digest == uploaded.json["id"]


def test_a_bundled_dataset_is_described_like_an_uploaded_one(sqlite_api):
    dataset = sqlite_api.get("/v1/datasets/sklearn:diabetes").json
    assert (dataset["id"], dataset["rows"]) == ("sklearn:diabetes", 442)


def test_a_dataset_can_be_deleted_only_when_no_experiment_uses_it(api):
    spec = dataset_spec(api)
    address, experiment = f"/v1/datasets/{spec['data']['id']}", submitted(api, spec)
    problem(api.delete(address), 409, "conflict")
    api.delete(experiment)
    assert api.delete(address).status_code == 204
    problem(api.get(address), 404, "not_found")
    problem(api.delete(address), 404, "not_found")
    problem(api.post("/v1/experiments", json=spec), 422, "invalid_spec")
