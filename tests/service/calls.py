"""What the service's tests share: an application to call, small specs, and a check of problems."""

from contextlib import closing, contextmanager

from biasvar.core.limits import Limits
from biasvar.store.broker import Broker
from biasvar.store.database import Database
from biasvar_service.app import create_app
from tests.working import drain

SPEC = {
    "data": {
        "kind": "synthetic",
        "truth": "sin(pi*x)",
        "noise_sd": 0.5,
        "x": [-1, -0.5, 0, 0.5, 1],
        "x_test": [-1, -0.5, 0, 0.5, 1],
    },
    "estimator": {"name": "polynomial"},
    "grid": {"degree": [0, 1, 2, 3]},
}
CSV = "x,y\n" + "".join(f"{i / 4},{i / 2 + (i * 7 % 5) / 10}\n" for i in range(40))


def app_on(database, host="127.0.0.1"):
    return create_app(database, Broker(database.settings), host=host)


@contextmanager
def configured(database, limits=None, **settings):
    """The same database under other settings."""
    changed = database.settings.model_copy(update={"limits": Limits(**limits or {}), **settings})
    with closing(Database(changed)) as other:
        yield other


def submitted(api, spec=SPEC, **more):
    """The address of a new experiment."""
    response = api.post("/v1/experiments", json=spec | more)
    assert response.status_code == 202, response.text
    return response.location


def finished(api, spec=SPEC, **more):
    """The address of a new experiment that has run."""
    address = submitted(api, spec, **more)
    drain(api.application.extensions["biasvar"].database)
    return address


def id_in(address):
    return address.rpartition("/")[2]


def dataset_spec(api, estimator="linear", target="y"):
    dataset = api.post("/v1/datasets", data=CSV).json["id"]
    return {
        "data": {"kind": "dataset", "id": dataset, "target": target},
        "estimator": {"name": estimator},
        "replications": 4,
    }


def problem(response, status, code):
    """The body of `response`, which must be this RFC 9457 problem."""
    assert (response.status_code, response.content_type) == (status, "application/problem+json")
    assert (response.json["status"], response.json["code"]) == (status, code)
    assert response.json["title"]
    assert response.json["detail"]
    return response.json


def pointers(body):
    return [fault["pointer"] for fault in body["errors"]]
