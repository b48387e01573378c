"""Check the option `probe`, which puts scikit-learn estimators in place of the linear probes."""

import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from sklearn.base import BaseEstimator, clone, is_classifier, is_regressor

from inherited_learned.auditing.targets import Target
from inherited_learned.errors import InputError, suggest


@dataclass(frozen=True, eq=False)
class OwnProbe:
    """No digest can stand for a user's code, so its results are filed under a `token` that only this audit has."""

    estimator: Any
    token: str = field(default_factory=lambda: uuid.uuid4().hex)

    @property
    def words(self) -> str:
        """With the parameters that are not at their defaults."""
        return " ".join(repr(self.estimator).split())


def own_probes(given: Any, targets: Sequence[Target], seed: int) -> dict[str, OwnProbe]:
    """By label. An estimator that has no seed gets the audit's."""
    if given is None:
        return {}
    by_name = {target.name: target for target in targets}
    found = {}
    for name, estimator in (given if isinstance(given, Mapping) else dict.fromkeys(by_name, given)).items():
        if name not in by_name:
            raise InputError(f"probe= names {name!r}, which is no audited label. {suggest(str(name), by_name)}")
        if not isinstance(estimator, BaseEstimator):
            raise InputError("A probe must be an instance of a scikit-learn estimator, such as MLPClassifier().")
        suits, needed = (is_classifier, "classifier") if by_name[name].classes else (is_regressor, "regressor")
        if not suits(estimator):
            raise InputError(
                f"Label {name!r} is a {by_name[name].kind}, and needs a {needed} as its probe, which "
                f"{type(estimator).__name__} is not. Give probe= as a dict by label."
            )
        unseeded = [
            key for key, value in estimator.get_params().items() if key.endswith("random_state") and value is None
        ]
        found[name] = OwnProbe(clone(estimator).set_params(**dict.fromkeys(unseeded, seed)))
    return found
