"""The Celery worker: claim a shard, compute it, commit it."""
