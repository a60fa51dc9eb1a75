"""The shell and the Python that would submit a spec."""

import json
import pprint
import shlex
from collections.abc import Mapping
from typing import Any

_WIDTH = 60


def curl(url: str, spec: Mapping[str, Any], *, with_token: bool) -> str:
    body = ",\n  ".join(f"{json.dumps(key)}: {json.dumps(value)}" for key, value in spec.items())
    lines = [
        f"curl {shlex.quote(url + '/v1/experiments')}",
        *(['-H "Authorization: Bearer $BIASVAR_TOKEN"'] if with_token else []),
        "-H 'Content-Type: application/json'",
        "-d " + shlex.quote(f"{{\n  {body}\n}}"),
    ]
    return " \\\n  ".join(lines)


def python(url: str, spec: Mapping[str, Any]) -> str:
    literal = pprint.pformat(spec, width=_WIDTH, sort_dicts=False, compact=True)
    indented = literal.replace("\n", "\n" + " " * len("spec = "))
    return (
        f"import biasvar\n\nspec = {indented}\n\n"
        f"with biasvar.Client({url!r}) as client:\n"
        "    results = client.submit(spec).wait().results()\n"
    )
