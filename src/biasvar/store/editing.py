"""What people change afterwards: an experiment's labels, and deleting experiments and datasets."""

from sqlalchemy import delete, insert, select, update

from biasvar.core.errors import ConflictError, NotFoundError
from biasvar.core.resources import ExperimentEdit
from biasvar.core.spec import Spec
from biasvar.store.database import Database
from biasvar.store.experiment_queries import find_experiment
from biasvar.store.tables import datasets, experiment_datasets, experiments, queue, tags


def edit_experiment(database: Database, experiment_id: str, edit: ExperimentEdit) -> None:
    """Replaces the name, tags or note. The stored specs stay as a record of what ran."""
    changes = edit.model_dump(exclude_unset=True, exclude={"tags"})
    if "name" in changes:
        changes["folded_name"] = edit.name and edit.name.casefold()
    with database.write() as connection:
        number = find_experiment(connection, experiment_id, lock=True).number
        if changes:
            connection.execute(update(experiments).where(experiments.c.number == number), changes)
        if "tags" in edit.model_fields_set:
            connection.execute(delete(tags).where(tags.c.experiment == number))
        if edit.tags:
            pairs = [{"key": key, "value": value} for key, value in edit.tags.items()]
            connection.execute(insert(tags).values(experiment=number), pairs)


def spec_to_rerun(database: Database, experiment_id: str) -> Spec:
    """An experiment's spec as it was submitted, with its present name, tags and note."""
    with database.read() as connection:
        record = find_experiment(connection, experiment_id)
        submitted = connection.execute(
            select(experiments.c.submitted_spec).where(experiments.c.number == record.number)
        ).scalar_one()
        pairs = connection.execute(select(tags).where(tags.c.experiment == record.number))
        labels = {"name": record.name, "note": record.note, "tags": {t.key: t.value for t in pairs}}
    return Spec.model_validate(submitted | labels)


def delete_experiment(database: Database, experiment_id: str) -> None:
    """Deletes an experiment in any state, with its results. Workers drop its unfinished work."""
    with database.write() as connection:
        number = find_experiment(connection, experiment_id).number
        # Workers lock the queue's row before the experiment's, so this must too.
        connection.execute(select(queue).where(queue.c.experiment == number).with_for_update())
        connection.execute(delete(experiments).where(experiments.c.number == number))


def delete_dataset(database: Database, dataset_id: str) -> None:
    """Deletes an uploaded dataset that no experiment uses."""
    with database.write() as connection:
        # The lock holds back a submission that is about to use the dataset.
        stored = select(datasets.c.id).where(datasets.c.id == dataset_id).with_for_update()
        if connection.scalar(stored) is None:
            raise NotFoundError(f"there is no uploaded dataset {dataset_id[:100]!r}")
        users = select(experiments.c.id).join(experiment_datasets)
        if user := connection.scalar(
            users.where(experiment_datasets.c.dataset == dataset_id).limit(1)
        ):
            raise ConflictError(
                f"experiment {user} uses this dataset; first delete every experiment that"
                f" /v1/experiments?dataset={dataset_id} lists"
            )
        connection.execute(delete(datasets).where(datasets.c.id == dataset_id))
