"""Fit a cognitive model to each participant, with their parameters drawn towards those of the population.

The population is a Gaussian on the parameters' logits, which is estimated from the training participants by
expectation-maximisation with Laplace's approximation. A participant's parameters are the most probable ones under it.
"""

from collections.abc import Sequence

import numpy as np

from inherited_learned.data.trial_arrays import Trials
from inherited_learned.training.cognitive import Pooled
from inherited_learned.training.fisher_scoring import Expansion, Likelihood, Prior, maximise

FIRST_FIT, GROWTH = 16, 1.5  # a participant is fitted after this many trials, and again each time they have grown so
_ROUNDS, _UPDATES = 4, 25  # the likelihoods are expanded anew in each round, and the prior is updated within it
_FURTHEST_MEAN, _LARGEST_VARIANCE = 5.0, 4.0  # beyond these, a logit's value no longer tells much


def population(pooled: Pooled, people: Sequence[Trials]) -> Prior:
    """The Gaussian under which these participants' choices are most probable."""
    model, start = pooled.model, pooled.best.at.point.clip(-_FURTHEST_MEAN, _FURTHEST_MEAN)
    prior = _updated(Prior(start, np.ones(len(start))), each := [model.expansion(start, [own]) for own in people])
    for _ in range(_ROUNDS):
        each = [fit_one(model, own, at.point, prior) for own, at in zip(people, each, strict=True)]
        prior = _updated(prior, each)
    return prior


def fit_one(model: Likelihood, trials: Trials, start: np.ndarray, prior: Prior) -> Expansion:
    """At one participant's most probable parameters."""
    return maximise(model, [trials], start, prior, tolerance=0.05, steps=20).at


def predict_ahead(pooled: Pooled, prior: Prior, trials: Trials, known: int = 0) -> tuple[np.ndarray, np.ndarray]:
    """One participant's (trials, responses) probabilities, each from a fit to earlier trials, and their last fit.

    Until the first fit, the pooled parameters stand in. There is also a fit after the first `known` trials.
    """
    model, count = pooled.model, len(trials.choice)
    stops, stop = {known, count} - {0}, FIRST_FIT
    while stop < count:
        stops.add(stop)
        stop = int(stop * GROWTH)
    predicted, point, start, done = np.empty((count, model.responses)), pooled.best.at.point, prior.mean, 0
    for stop in sorted(stops):
        so_far = trials.take(np.arange(stop))
        predicted[done:stop] = model.probabilities(point[None], so_far)[0, done:]
        point = start = fit_one(model, so_far, start, prior).point
        done = stop
    return predicted, point


def _updated(prior: Prior, each: Sequence[Expansion]) -> Prior:
    """Expectation-maximisation, with each participant's log-likelihood taken to be quadratic."""
    information = np.array([at.information for at in each])
    pull = np.array([at.gradient + at.information @ at.point for at in each])
    for _ in range(_UPDATES):
        covariances = np.linalg.inv(information + np.diag(1 / prior.variance))
        means = np.einsum("nij,nj->ni", covariances, pull + prior.mean / prior.variance)
        centre = means.mean(axis=0).clip(-_FURTHEST_MEAN, _FURTHEST_MEAN)
        variance = ((means - centre) ** 2 + covariances.diagonal(axis1=1, axis2=2)).mean(axis=0)
        prior = Prior(centre, np.minimum(variance, _LARGEST_VARIANCE))
    return prior
