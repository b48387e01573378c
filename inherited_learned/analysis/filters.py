"""Exact belief filters over a maze's hidden state, and what one transition reveals."""

from collections import Counter
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.sparse import csr_array

from inherited_learned.data.episodes import Episodes
from inherited_learned.envs.maze import Maze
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
    """States are (previous node, node) along each edge, plus one for not having moved yet. A stay keeps the state."""
    previous, node = (np.append(maze.start, ends) for ends in np.nonzero(maze.adjacency))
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
    states, actions = chain.policy.shape
    each = np.arange(states)
    moves = [csr_array((chain.policy[:, a], (chain.following[:, a], each)), (states, states)) for a in range(actions)]
    any_move, to_node = sum(moves), csr_array((np.ones(states), (chain.node, each)), (len(classes), states))
    seen, taken = classes[sequences.labels["node"]], sequences.require_actions()
    out = Filtered(np.empty(len(seen), dtype=np.int64), np.empty(len(seen)), np.empty((len(seen), actions)))
    order = np.argsort(-sequences.lengths, kind="stable")
    belief = np.ones((states, len(order)))
    for time, running in enumerate((sequences.lengths > np.arange(sequences.lengths.max())[:, None]).sum(axis=1)):
        rows = sequences.offsets[order[:running]] + time
        belief = belief[:, :running] * (classes[chain.node, None] == seen[rows])
        belief /= belief.sum(axis=0)
        over_nodes = to_node @ belief
        out.node[rows] = over_nodes.argmax(axis=0)
        out.entropy_bits[rows] = -(over_nodes * np.log2(np.maximum(over_nodes, 1e-300))).sum(axis=0)
        out.action_probabilities[rows] = belief.T @ chain.policy
        if not sees_actions:
            belief = any_move @ belief
            continue
        for action in np.unique(taken[rows]):
            took = taken[rows] == action
            belief[:, took] = (moves[action] if action >= 0 else any_move) @ belief[:, took]
    return out


class TransitionDiversity(NamedTuple):
    triples: int  # distinct (observation, action, next observation), stays included
    possible_triples: int
    identified_by_one_transition: int  # nodes with a triple that leaves no other node
    identified_by_all_transitions: int  # nodes whose triples, taken together, fit no other node


def transition_diversity(maze: Maze, classes: np.ndarray) -> TransitionDiversity:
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
