"""Runs the main job on an installed biasvar: serve, upload, submit, read, and open the page."""

import math
import subprocess
import sys
import tempfile
from pathlib import Path

import httpx

import biasvar

ROWS = 40


def main(folder: Path) -> None:
    table = folder / "table.csv"
    table.write_text("x,y\n" + "".join(f"{i / 7},{math.sin(i / 7)}\n" for i in range(ROWS)))
    command = [Path(sys.executable).with_name("biasvar"), "serve", "--port=0", "--data-dir", folder]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as server:
        try:
            url = server.stdout.readline().split()[-1]
            with biasvar.Client(url) as client:
                data = {"kind": "dataset", "id": client.upload(table).id, "target": "y"}
                spec = {"data": data, "estimator": {"name": "polynomial"}}
                experiment = client.submit(spec | {"grid": {"degree": [0, 1, 5]}})
                results = experiment.wait(timeout=300).results()
            assert results.selection.min.params == {"degree": 5}, results.selection
            for path in ("/", f"/experiments/{experiment.id}", "/docs", "/static/style.css"):
                httpx.get(url + path, timeout=60).raise_for_status()
            assert httpx.get(f"{url}/v1/examples").json()["items"]
        finally:
            server.terminate()
    print(f"The main job ran from {Path(biasvar.__file__).parent}")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        main(Path(name))
