"""Exact belief filters over a maze's hidden state, and what one transition reveals."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from inherited_learned.data.actions import UNSCORED
from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.maze import Maze
from inherited_learned.kernels.filters import filter_beliefs
from inherited_learned.training.targets import empirical_policy


@dataclass(frozen=True, eq=False)
class Chain:
    """A walker whose choice depends only on a hidden state, which includes its node."""

    node: np.ndarray  # (states,)
    following: np.ndarray  # (states, actions)
    policy: np.ndarray  # (states, actions): p(action | state)


class Filtered(NamedTuple):
    """Each row is conditioned on the observations up to and including its step, and on no later one."""

    node: np.ndarray  # (steps,): the most probable node
    entropy_bits: np.ndarray  # (steps,): of the belief over nodes
    action_probabilities: np.ndarray  # (steps, actions): of the action about to be taken


def first_order_chain(maze: Maze, train: Episodes, *, pseudocount: float = 1.0) -> Chain:
    """The paper's assumption: the choice depends on the current node alone."""
    shape = (maze.nodes, maze.actions)
    policy = empirical_policy(train.labels["node"], train.require_actions(), shape, pseudocount=pseudocount)
    return Chain(np.arange(maze.nodes), maze.transitions, policy)


def second_order_chain(maze: Maze, train: Episodes, *, pseudocount: float = 1.0) -> Chain:
    """States are (previous node, node) along each edge, plus one at each start for not having moved yet.

    A stay keeps the state.
    """
    previous, node = (np.append(maze.starts, ends) for ends in np.nonzero(maze.adjacency))
    index = np.zeros((maze.nodes, maze.nodes), dtype=np.int64)
    index[previous, node] = np.arange(len(node))
    destination = maze.transitions[node]
    stays = destination == node[:, None]
    following = np.where(stays, np.arange(len(node))[:, None], index[node[:, None], destination])
    # The state at each step is the last edge walked. It is unknown at the opening of a bout away from the start.
    nodes, opening = train.labels["node"], train.clock == 0
    came_from = np.where(opening, nodes, np.roll(nodes, 1))
    arrival = np.maximum.accumulate(np.where(opening | (came_from != nodes), np.arange(len(nodes)), 0))
    states = index[came_from[arrival], nodes]
    actions = np.where(node[states] == nodes, train.require_actions(), -1)
    return Chain(node, following, empirical_policy(states, actions, following.shape, pseudocount=pseudocount))


def run_filter(chain: Chain, classes: np.ndarray, sequences: Episodes, *, sees_actions: bool) -> Filtered:
    """Filter each sequence from a uniform belief. `classes` gives each node's observation."""
    seen, steps = classes[sequences.labels["node"]], sequences.steps
    taken = sequences.require_actions() if sees_actions else np.full(steps, UNSCORED)
    out = Filtered(np.empty(steps, dtype=np.int64), np.zeros(steps), np.zeros((steps, chain.policy.shape[1])))
    filter_beliefs(chain.node, chain.following, chain.policy, classes, seen, taken, sequences.clock, *out)
    return out


class TransitionDiversity(NamedTuple):
    """How much one step in a maze can reveal about the node."""

    triples: int  # distinct (observation, action, next observation), stays included
    possible_triples: int
    identified_by_one_transition: int  # nodes with a triple that leaves no other node
    identified_by_all_transitions: int  # nodes whose triples, taken together, fit no other node


def transition_diversity(maze: Maze, classes: np.ndarray) -> TransitionDiversity:
    """`classes` is the observation class of each node."""
    signatures = [
        tuple((classes[node], action, classes[following]) for action, following in enumerate(row))
        for node, row in enumerate(maze.transitions)
    ]
    triples, whole = Counter(triple for signature in signatures for triple in signature), Counter(signatures)
    return TransitionDiversity(
        len(triples),
        len(set(classes)) ** 2 * maze.actions,
        sum(any(triples[triple] == 1 for triple in signature) for signature in signatures),
        sum(whole[signature] == 1 for signature in signatures),
    )
