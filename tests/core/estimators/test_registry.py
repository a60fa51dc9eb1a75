import json
import os
import re
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from lightgbm import LGBMRegressor
from sklearn.metrics import mean_squared_error

from tests.core.tables import numeric
from tests.running import on_table

PAGE = Path(__file__).parents[3] / "docs" / "plug-ins.md"


def install_documented_plug_in(folder):
    """Lay the page's module and entry point out as an installer does."""
    blocks = dict(re.findall(r"```(\w+)\n(.*?)```", PAGE.read_text(), re.DOTALL))
    (folder / "biasvar_lightgbm.py").write_text(blocks["python"])
    ((group, entries),) = tomllib.loads(blocks["toml"])["project"]["entry-points"].items()
    metadata = folder / "biasvar_lightgbm-1.0.dist-info"
    metadata.mkdir()
    (metadata / "METADATA").write_text("Name: biasvar-lightgbm\nVersion: 1.0\n")
    lines = [f"[{group}]", *(f"{name} = {target}" for name, target in entries.items())]
    (metadata / "entry_points.txt").write_text("\n".join(lines))


def test_the_documented_plug_in_runs_lightgbm(tmp_path):
    install_documented_plug_in(tmp_path)
    table = numeric(200).round(6)
    table.to_csv(tmp_path / "table", index=False)
    spec = on_table("lightgbm", params={"n_estimators": 20}, replications=4, cv={"folds": 2})
    (tmp_path / "spec.json").write_text(json.dumps(spec))
    printed = subprocess.check_output(
        [sys.executable, "-m", "biasvar", "run", "spec.json", "--json"],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": str(tmp_path)},
    )
    rows, x = json.loads(printed)["rows"], table.drop(columns="y")
    assert [row["params"]["num_leaves"] for row in rows] == [2, 4, 8, 16, 32]
    model = LGBMRegressor(num_leaves=4, n_estimators=20, n_jobs=1, verbose=-1).fit(x, table["y"])
    assert rows[1]["train_error"] == pytest.approx(mean_squared_error(table["y"], model.predict(x)))
