"""Shapley values of many games at once, exact for few players and estimated from random orders for more."""

import math
from collections.abc import Callable

import numpy as np

MOST_EXACT = 9
"""The most players for which Shapley values are exact. With more, they are estimated from random orders."""
ORDERS = 10
"""The number of random orders of the players. Each order is used forwards and backwards."""
Payoffs = Callable[[np.ndarray], np.ndarray]
"""A function from coalitions, as booleans of shape (coalitions, players), to payoffs of shape (coalitions, games)."""


def _exact(payoffs_of: Payoffs, n_players: int) -> np.ndarray:
    """Return Shapley values with shape (players, games), from the payoffs of every coalition."""
    # The binary digits of a coalition's number say which players are in the coalition.
    numbers = np.arange(2**n_players)
    bits = 2 ** np.arange(n_players)
    coalitions = (numbers[:, None] & bits) > 0
    payoffs = payoffs_of(coalitions)
    sizes = coalitions.sum(axis=1)
    weight_by_size = np.array([1 / (n_players * math.comb(n_players - 1, size)) for size in range(n_players)])
    values = np.zeros((n_players, payoffs.shape[1]))
    for player, bit in enumerate(bits):
        for without in numbers[~coalitions[:, player]]:
            values[player] += weight_by_size[sizes[without]] * (payoffs[without + bit] - payoffs[without])
    return values


def _sampled(payoffs_of: Payoffs, n_players: int) -> np.ndarray:
    """Return Shapley values with shape (players, games), as each player's mean gain over fixed random orders.

    In each order the players join one by one, and then leave in the same order, which is to join in the reverse order.
    """
    # NumPy keeps the numbers of RandomState the same in all its versions, which it does not promise of Generator.
    random_state = np.random.RandomState(0)
    order = np.arange(n_players)
    changes = []
    for _ in range(ORDERS):
        random_state.shuffle(order)
        turn = np.argsort(order)
        joined = turn < np.arange(n_players + 1)[:, None]
        payoffs = payoffs_of(np.vstack([joined, ~joined[1:]]))
        gains, losses = np.split(np.diff(payoffs, axis=0), 2)
        changes.append((gains - losses)[turn])
    return np.sum(changes, axis=0) / (2 * ORDERS)


def shapley_values(payoffs_of: Payoffs, n_players: int) -> np.ndarray:
    """Return each player's Shapley value in each game, with shape (players, games).

    A game's values sum to its payoff with all players minus its payoff with none, and do not depend on the other games.
    """
    if n_players <= MOST_EXACT:
        return _exact(payoffs_of, n_players)
    return _sampled(payoffs_of, n_players)
