from dataclasses import replace

from biasvar.core.limits import Limits
from biasvar.store.tokens import create_token
from biasvar_service.rate import RateLimit
from tests.service.calls import app_on, problem


def test_each_caller_has_its_own_limit_in_each_second(sqlite_database):
    app, clock = app_on(sqlite_database, "0.0.0.0"), [0.0]
    limit = RateLimit(Limits(requests_per_second=2), lambda: clock[0])
    app.extensions["biasvar"] = replace(app.extensions["biasvar"], rate_limit=limit)
    api = app.test_client()
    first, second = (create_token(sqlite_database, name, "read")[1] for name in "ab")

    def ask(secret):
        return api.get("/v1/results", headers={"Authorization": f"Bearer {secret}"})

    assert [ask(first).status_code for _ in range(2)] == [200, 200]
    refused = ask(first)
    assert "BIASVAR_MAX_REQUESTS_PER_SECOND" in problem(refused, 429, "rate_limited")["detail"]
    assert [ask(f"wrong {n}").status_code for n in range(3)] == [401, 401, 429]
    assert ask(second).status_code == api.get("/healthz").status_code == 200
    clock[0] += int(refused.headers["Retry-After"])
    assert ask(first).status_code == 200
