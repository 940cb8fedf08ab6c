"""A slow game's boards, shared among processes, since its Python holds the interpreter's lock.

Board `n` lives in worker `n % workers`. This process keeps none, since stepping them would hold up
the update that runs meanwhile. A call goes to all the workers at once, and their answers are put
back in order, so their number changes no result.
"""

import os
import pickle
import signal
import subprocess
import sys
import weakref
from collections.abc import Sequence
from contextlib import suppress
from typing import IO, Any

import cloudpickle
import numpy as np
import torch
from torch import Tensor
from torch.nn.utils.rnn import pad_sequence

from c4ppo.envs.simulators import Backend, simulator_of
from c4ppo.games.batched import State
from c4ppo.games.game import Game
from c4ppo.games.simulator import Simulator
from c4ppo.support.compile_time import compile_time
from c4ppo.support.errors import InputError
from c4ppo.support.own_code import as_input_errors, own_modules

_START = "import sys; sys.path[:] = sys.argv[1:]; from {0} import serve; serve()"
Arrays = Sequence[np.ndarray]


class Share:
    """Some boards. It is given the numbers of those that a call is about."""

    def __init__(self, simulator: Simulator) -> None:
        self._simulator = simulator
        self._state: State = ()

    def answer(self, method: str, rows: np.ndarray, *columns: np.ndarray) -> Arrays:
        simulator, more = self._simulator, [torch.from_numpy(column) for column in columns]
        if method == "init":
            self._state = simulator.init(len(rows))
            return []
        found = getattr(simulator, method)(tuple(column[rows] for column in self._state), *more)
        if method in ("restart", "step_some"):
            state, found = (found, ()) if method == "restart" else (found[0], found[1:])
            for column, new in zip(self._state, state, strict=True):
                column[rows] = new
        results = found if isinstance(found, tuple) else [found]
        return [result.cpu().numpy() for result in results]


class Worker:
    """A process with one `Share`. It ends when its input closes, so it can't outlive this one."""

    def __init__(self, game: Game, backend: Backend | None) -> None:
        for module in own_modules():  # the worker could not import them by their names
            cloudpickle.register_pickle_by_value(module)
        self._greeting = cloudpickle.dumps((game, game.factory, backend))
        self._process = subprocess.Popen(
            [sys.executable, "-c", _START.format(__name__), *map(str, sys.path)],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=os.environ | {"OMP_NUM_THREADS": "1"},
            start_new_session=True,  # Ctrl-C is for this process, which first saves the run
        )
        self.close = weakref.finalize(self, _end, self._process)

    def wait_until_ready(self) -> None:
        with compile_time.also():  # it imports its libraries, which is no part of a run's time
            self.ask(self._greeting)
            self.answer()

    def ask(self, question: object) -> None:
        with suppress(BrokenPipeError):  # `answer` tells
            _send(self._process.stdin, question)

    def answer(self) -> Arrays:
        assert self._process.stdout
        try:
            found = pickle.load(self._process.stdout)
        except (EOFError, pickle.UnpicklingError):
            status = self._process.wait()
            raise InputError(f"a worker with the game's boards has ended, with {status=}") from None
        if isinstance(found, Exception):
            raise found
        return found


def _end(process: "subprocess.Popen[bytes]") -> None:
    with suppress(BrokenPipeError), process:
        process.kill()


def _send(pipe: IO[bytes] | None, message: object) -> None:
    assert pipe
    pipe.write(pickle.dumps(message))
    pipe.flush()


def serve() -> None:
    """A worker's whole life."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    signal.signal(signal.SIGTERM, signal.SIG_IGN)  # a job's manager may send it to every process
    answers, share = os.fdopen(os.dup(1), "wb"), None
    os.dup2(2, 1)  # what the game prints must not get among the answers
    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            question = pickle.load(sys.stdin.buffer)
            found: object = []
            try:
                with as_input_errors():
                    if share:
                        found = share.answer(*question)
                    else:
                        game, factory, backend = pickle.loads(question)
                        vars(game)["factory"] = factory
                        share = Share(simulator_of(game, backend=backend))
            except Exception as error:
                found = InputError(str(error) if isinstance(error, InputError) else repr(error))
            _send(answers, found)
    os._exit(0)  # there is nothing to save, and nobody to tell


class SharedGame(Simulator):
    """Runs one batch of a slow game. Its state is the numbers of the boards."""

    is_vectorized = False
    moves_a_second = 0
    """So that whoever looks ahead replays the games on boards of their own."""

    def __init__(self, local: Simulator, workers: Sequence[Worker]) -> None:
        self._workers, self.shows_chance = workers, local.shows_chance
        self.play_through = self._play_through if local.play_through else None
        super().__init__(local.game, local.device)

    def init(self, count: int) -> State:
        self._everywhere("init", state := (np.arange(count),))
        return state

    def restart(self, state: State, which: Tensor, seeds: Tensor) -> State:
        self._everywhere("restart", state, which, seeds)
        return state

    def copy(self, state: State) -> State:
        raise InputError("boards that workers hold can't be copied: set workers to 0")

    def seat(self, state: State) -> Tensor:
        return self._everywhere("seat", state)[0]

    def legal(self, state: State) -> Tensor:
        return self._everywhere("legal", state)[0]

    def observe(self, state: State, seat: Tensor) -> Tensor:
        return self._everywhere("observe", state, seat)[0]

    def step(self, state: State, actions: Tensor) -> tuple[State, Tensor, Tensor]:
        payoffs, ended = self._everywhere("step_some", state, actions)
        return state, payoffs, ended

    step_some = step

    def _play_through(self, state: State, histories: Tensor) -> tuple[Tensor, ...]:
        return tuple(self._everywhere("play_through", state, histories))

    def outcomes(self, state: State) -> tuple[Tensor, Tensor]:
        outcomes, probabilities = self._everywhere("outcomes", state)
        return outcomes, probabilities

    def close(self) -> None:
        for worker in self._workers:
            worker.close()

    def _everywhere(self, method: str, state: State, *columns: Tensor) -> list[Tensor]:
        rows, shares = np.divmod(state[0], len(self._workers))
        places = [np.flatnonzero(shares == n) for n in range(len(self._workers))]
        arrays = rows, *(column.cpu().numpy() for column in columns)
        asked = [pair for pair in zip(self._workers, places, strict=True) if len(pair[1])]
        for worker, part in asked:
            worker.ask((method, *(array[part] for array in arrays)))
        answers = [worker.answer() for worker, _ in asked]
        order = torch.from_numpy(np.concatenate(places).argsort())
        return [_joined(parts)[order].to(self.device) for parts in zip(*answers, strict=True)]


def _joined(parts: Any) -> Tensor:
    """End to end. Only the outcomes of chance differ in width, and get more with no probability."""
    tensors = [torch.from_numpy(part) for part in parts]
    if len({tensor.shape[1:] for tensor in tensors}) > 1:
        return pad_sequence([row for tensor in tensors for row in tensor], batch_first=True)
    return torch.cat(tensors)
