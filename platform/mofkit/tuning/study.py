"""The Optuna study. All of a sweep's state is in its database, so the sweep resumes."""

import optuna
from optuna.study import StudyDirection
from optuna.trial import TrialState

from mofkit.config.formats import VERSIONS, check_version
from mofkit.runtime import project
from mofkit.tuning.measure import ERROR, RETRIEVAL, Measure

ENDED = (TrialState.COMPLETE, TrialState.PRUNED, TrialState.FAIL)


def study_storage() -> optuna.storages.RDBStorage:
    optuna.logging.set_verbosity(optuna.logging.ERROR)
    with project.store_lock():
        return optuna.storages.RDBStorage(project.study_uri())


def open_study(name: str, measure: Measure = ERROR) -> optuna.Study:
    """A stored study keeps the measure that it began with. Its interrupted trials are the next to run."""
    storage = study_storage()
    direction = StudyDirection.MAXIMIZE if measure.mode == "max" else StudyDirection.MINIMIZE
    study = optuna.create_study(study_name=name, storage=storage, direction=direction, load_if_exists=True)
    if "format" not in study.user_attrs:
        study.set_user_attr("format", VERSIONS["study"])
    check_version("study", study.user_attrs["format"], name)
    study_id = storage.get_study_id_from_name(name)
    for trial in study.get_trials(states=[TrialState.RUNNING]):
        trial_id = storage.get_trial_id_from_study_id_trial_number(study_id, trial.number)
        storage.set_trial_state_values(trial_id, TrialState.WAITING)
    return study


def measure_of(study: optuna.Study) -> Measure:
    return RETRIEVAL if study.direction == StudyDirection.MAXIMIZE else ERROR
