"""Makes the database that later versions must open, and reads everything out of one.

    python -m tests.store.release_fixture

Run it once for each release that changes the schema or a stored format. Never replace the files
of a version that has been released.
"""

import json
import lzma
import tempfile
from contextlib import closing
from importlib.metadata import version
from pathlib import Path

from biasvar.core.reading import describe, read_table
from biasvar.core.spec_parsing import parse_spec
from biasvar.settings import Settings
from biasvar.store.broker import Broker
from biasvar.store.datasets import load_table, save_dataset
from biasvar.store.merging import cancel
from biasvar.store.schema import open_database
from biasvar.store.submission import submit
from biasvar.store.tokens import create_token
from biasvar_service.app import create_app
from tests.working import SMALL_SPEC, drain

RELEASED = Path(__file__).with_name("released")


def everything_in(database, token):
    """What the API answers about all that is stored, by path."""
    http = create_app(database, Broker(database.settings), host="192.0.2.1").test_client()
    answers = {}

    def get(path):
        response = http.get(path, headers={"Authorization": f"Bearer {token}"})
        assert response.status_code == 200, response.text
        return answers.setdefault(path, response.json)

    for dataset in get("/v1/datasets")["items"]:
        answers[f"table {dataset['id']}"] = load_table(database, dataset["id"]).digest
    for status in ("succeeded", "cancelled"):
        for experiment in get(f"/v1/experiments?status={status}&tag=kind:final")["items"]:
            path = f"/v1/experiments/{experiment['id']}/results"
            for row in get(path)["rows"]:
                get(f"{path}/{row['index']}")
    rivals = get("/v1/experiments?tag=rival:yes")["items"]
    get(f"/v1/comparisons?experiments={','.join(rival['id'] for rival in rivals)}")
    return answers


def fill(database):
    """Store one of everything, and return the secret of a token."""
    lines = (f"{i / 7},{'abc'[i % 3]},2020-01-{i + 1:02},{i * i % 11},{i % 2}" for i in range(30))
    table = read_table("\n".join(["x,shop,day,y,sold", *lines]).encode())
    save_dataset(database, table, describe(table))
    data = {"kind": "dataset", "id": table.digest, "target": "y", "features": ["x", "shop"]}
    ridge = {"estimator": {"name": "ridge"}, "grid": {"alpha": [0.1, 10]}, "replications": 10}
    knn = ridge | {"estimator": {"name": "knn"}, "grid": {"n_neighbors": [3]}}
    small = SMALL_SPEC | {"data": SMALL_SPEC["data"] | {"x_test": [-0.5, 0, 0.5]}}
    broker = Broker(database.settings)

    def send(spec, **tags):
        labels = {"name": "été", "note": "a note", "tags": {"kind": "final", **tags}}
        return submit(database, broker, parse_spec(spec | labels))

    send(small | {"grid": {"degree": [1]}})
    send(ridge | {"data": data}, rival="yes")
    send(knn | {"data": data}, rival="yes")
    send(knn | {"data": data | {"target": "sold"}})
    cancel(database, broker, send(small))
    drain(database)
    send(small, kind="unfinished")
    return create_token(database, "reader", "read")[1]


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as folder:
        with closing(open_database(Settings(data_dir=folder))) as made:
            secret = fill(made)
            expected = {"token": secret, "answers": everything_in(made, secret)}
        stem = RELEASED / version("biasvar")
        Path(f"{stem}.db.xz").write_bytes(lzma.compress(Path(folder, "biasvar.db").read_bytes()))
        Path(f"{stem}.json.xz").write_bytes(lzma.compress(json.dumps(expected).encode()))
