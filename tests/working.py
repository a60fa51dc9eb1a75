"""Does a worker's job in the calling thread."""

from biasvar.store.queue import Holder
from biasvar_worker.runner import Runner


def runner(database, pid=1):
    return Runner(database, Holder("test", pid))


def drain(database):
    """Run all the work that is queued."""
    work = runner(database)
    while work.run_next():
        pass
