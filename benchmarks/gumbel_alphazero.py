"""Gumbel AlphaZero, from Pgx's games and mctx's search, with a network sized for a CPU.

Each update plays some moves on every board, and then learns from a window of recent moves whose
games have ended, half of them mirrored. Its network alone is judged. Compiling is not on its clock.
"""

from functools import partial
from itertools import count
from typing import Any

import jax
import jax.numpy as jnp
import mctx
import numpy as np
import optax
import pgx
from peers import Result, planes, train_for
from pgx.experimental import auto_reset

from c4ppo import make_env
from c4ppo.envs.turn import Turn

SETTINGS = {"simulations": 4, "channels": 64, "rate": 3e-3, "reuse": 4}
"""With the two changes that did best in `tune_peers.py`."""
BOARDS, STEPS, MINIBATCH, WINDOW, HIDDEN = 256, 8, 256, 40_000, 128
GAME = pgx.make("connect_four")
Weights = list[tuple[jax.Array, jax.Array]]


def new_weights(key: jax.Array, channels: int) -> Weights:
    """One 4-by-4 convolution, which sees any line of four, and then two dense layers."""
    shapes = [(4, 4, 2, channels), (3 * 4 * channels, HIDDEN), (HIDDEN, HIDDEN), (HIDDEN, 8)]
    keys, draw = jax.random.split(key, len(shapes)), jax.nn.initializers.he_normal()
    weights = [
        (draw(k, shape), jnp.zeros(shape[-1])) for k, shape in zip(keys, shapes, strict=True)
    ]
    return [*weights[:-1], (0.01 * weights[-1][0], weights[-1][1])]


def network(weights: Weights, obs: jax.Array) -> tuple[jax.Array, jax.Array]:
    (kernel, bias), *dense = weights
    board, axes = obs.astype(jnp.float32), ("NHWC", "HWIO", "NHWC")
    units = jax.lax.conv_general_dilated(board, kernel, (1, 1), "VALID", dimension_numbers=axes)
    units = (units + bias).reshape(len(obs), -1)
    for matrix, bias in dense:
        units = jax.nn.relu(units) @ matrix + bias
    return jnp.where(board[:, 0].any(-1), -1e9, units[:, :7]), jnp.tanh(units[:, 7])


def expand(weights: Weights, _: jax.Array, action: jax.Array, state: Any) -> tuple[Any, Any]:
    after = jax.vmap(GAME.step)(state, action)
    logits, value = network(weights, after.observation)
    going_on = 1.0 - after.terminated
    return mctx.RecurrentFnOutput(
        reward=reward_of(state, after),
        discount=-going_on,
        prior_logits=logits,
        value=value * going_on,
    ), after


def reward_of(before: Any, after: Any) -> jax.Array:
    return jnp.take_along_axis(after.rewards, before.current_player[:, None], 1)[:, 0]


@partial(jax.jit, static_argnums=3)
def self_play(weights: Weights, state: Any, key: jax.Array, simulations: int) -> tuple[Any, Any]:
    def move(state: Any, key: jax.Array) -> tuple[Any, Any]:
        searching, restarting = jax.random.split(key)
        logits, value = network(weights, state.observation)
        root = mctx.RootFnOutput(prior_logits=logits, value=value, embedding=state)
        found = mctx.gumbel_muzero_policy(
            weights, searching, root, expand, simulations, invalid_actions=~state.legal_action_mask
        )
        keys = jax.random.split(restarting, BOARDS)
        after = jax.vmap(auto_reset(GAME.step, GAME.init))(state, found.action, keys)
        return after, (
            state.observation,
            found.action_weights,
            reward_of(state, after),
            after.terminated,
        )

    return jax.lax.scan(move, state, jax.random.split(key, STEPS))


@jax.jit
def learn(weights: Weights, moments: Any, rate: float, batch: list[Any]) -> tuple[Weights, Any]:
    def loss(weights: Weights) -> jax.Array:
        logits, values = network(weights, batch[0])
        return (optax.softmax_cross_entropy(logits, batch[1]) + (values - batch[2]) ** 2).mean()

    steps, moments = optax.scale_by_adam().update(jax.grad(loss)(weights), moments)
    return jax.tree.map(lambda weight, step: weight - rate * step, weights, steps), moments


def finished_moves(played: list[np.ndarray]) -> list[np.ndarray]:
    """The observations, policies and results of the newest moves whose games have ended."""
    obs, policy, rewards, ended = played
    results, later = np.empty_like(rewards), np.full(BOARDS, np.nan)
    for step in reversed(range(len(obs))):
        results[step] = later = np.where(ended[step], rewards[step], -later)
    return [column[~np.isnan(results)] for column in (obs, policy, results)]


def check_observations() -> None:
    """It must be judged on the observations that it trains on."""
    ours, theirs = make_env(), GAME.init(jax.random.key(0))
    for column in (3, 3, 4, 2, 0):
        ours.step(ours.length * 0 + column)
        theirs = jax.jit(GAME.step)(theirs, column)
        np.testing.assert_array_equal(planes(ours.observe())[0], theirs.observation)


def train(seconds: float, seed: int = 1, **changes: Any) -> Result:
    check_observations()
    settings, chance = SETTINGS | changes, np.random.default_rng(seed)
    keys = (jax.random.fold_in(jax.random.key(seed), number) for number in count())
    weights = new_weights(next(keys), settings["channels"])
    moments, history = optax.scale_by_adam().init(weights), []
    state = jax.vmap(GAME.init)(jax.random.split(next(keys), BOARDS))

    def update(progress: float) -> int:
        nonlocal weights, moments, state
        state, played = self_play(weights, state, next(keys), settings["simulations"])
        history[:] = [*history, jax.device_get(played)][-WINDOW // (BOARDS * STEPS) :]
        columns = finished_moves([np.concatenate(parts) for parts in zip(*history, strict=True)])
        for _ in range(settings["reuse"] * BOARDS * STEPS // MINIBATCH if len(columns[0]) else 0):
            rows = chance.integers(len(columns[0]), size=MINIBATCH)
            obs, policy, results = (column[rows] for column in columns)
            obs[::2], policy[::2] = obs[::2, :, ::-1], policy[::2, ::-1]
            rate = settings["rate"] * (1 - progress)
            weights, moments = learn(weights, moments, rate, [obs, policy, results])
        jax.block_until_ready(weights)
        return BOARDS * STEPS

    def player(turn: Turn) -> np.ndarray:
        return np.array(jax.jit(network)(weights, planes(turn.obs))[0].argmax(1))

    update(0.0), update(0.0)  # these compile
    return train_for(seconds, update, player)
