import json

import pytest
import redis

from biasvar.settings import SettingError, Settings
from biasvar.store.broker import NUDGE_TASK, Broker


def waiting(server):
    with redis.from_url(server.url) as client:
        return [json.loads(message) for message in client.lrange("biasvar", 0, -1)]


def test_nudges_are_json_and_do_not_pile_up(redis_server):
    broker = Broker(Settings(broker_url=redis_server.url))
    for count in (2, 3, 1):
        broker.nudge(count)
    sent = [(m["headers"]["task"], m["content-type"]) for m in waiting(redis_server)]
    assert sent == [(NUDGE_TASK, "application/json")] * 3
    assert broker.celery.conf.accept_content == ["json"]


def test_a_broker_that_is_down_says_so_and_raises_nothing(redis_server):
    broker = Broker(Settings(broker_url=redis_server.url))
    assert broker.is_up()
    redis_server.kill()
    broker.nudge(1)
    assert not broker.is_up()
    redis_server.start()
    assert broker.is_up()


def test_a_broker_that_is_not_redis_is_refused():
    with pytest.raises(SettingError, match="BIASVAR_BROKER_URL"):
        Broker(Settings(broker_url="amqp://localhost"))
