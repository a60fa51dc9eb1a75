from contextlib import closing

from kombu import Connection, Queue
from kombu.asynchronous import Hub

from biasvar.store.memory_transport import Transport


def test_a_callback_that_has_had_its_turn_still_sees_the_ticks_delivery(monkeypatch):
    monkeypatch.setattr(Transport, "loop", None)
    queue, delivered, seen = Queue("one tick"), [], []
    with closing(Hub()) as loop, Connection(transport=Transport) as connection:
        connection.register_with_event_loop(loop)
        (deliver,) = loop.on_tick

        def pool():
            seen.append(len(delivered))

        loop.on_tick.add(pool)
        with connection.Consumer([queue], on_message=delivered.append, no_ack=True):
            connection.Producer().publish("nudge", routing_key=queue.name)
            pool()
            deliver()
    assert seen == [0, 1]
