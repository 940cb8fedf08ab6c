"""How far a run has come, and the learning rate that follows from it."""

from dataclasses import dataclass

from c4ppo.training.config import Config

_WARM_UP_SHARE, _WARM_UP_UPDATES = 0.02, 8
_SHARE_BEFORE_A_PROOF = 0.75
"""The rest of a timed run is for storing the moves that training has left wrong."""


@dataclass
class Clock:
    updates: int = 0
    global_step: int = 0
    seconds: float = 0.0
    league_seconds: float = 0.0
    ended_early: bool = False
    """Whether the run has reached its goal, such as a proof, before its length was used up."""

    def advance(self, moves: int, seconds: float) -> None:
        self.updates += 1
        self.global_step += moves
        self.seconds = seconds

    def metrics(self) -> dict[str, float]:
        return {
            "global_step": self.global_step,
            "charts/SPS": round(self.global_step / self.seconds),
            "charts/seconds": round(self.seconds, 3),
            "charts/league_seconds": round(self.league_seconds, 3),
        }

    def progress(self, config: Config) -> float:
        """How much of the run is done, in 0..1."""
        if self.ended_early:
            return 1.0
        if config.max_seconds is not None:
            share = _SHARE_BEFORE_A_PROOF if config.prove and config.store_moves else 1
            return min(1.0, self.seconds / (share * config.max_seconds))
        return min(1.0, self.global_step / config.total_timesteps)

    def schedule_progress(self, config: Config) -> float:
        """How far the learning rate and the entropy bonus have come: with PSRO, in this round."""
        if config.psro:
            return self.updates % config.league_interval / config.league_interval
        return self.progress(config)

    def learning_rate(self, config: Config) -> float:
        """It warms up over the first 2% of the run, and decays linearly to 0."""
        if not config.anneal_lr:
            return config.learning_rate
        progress = self.schedule_progress(config)
        warmed_up = progress / _WARM_UP_SHARE
        if config.max_seconds is not None:  # starting up may take all of that time
            warmed_up = min(warmed_up, self.updates / _WARM_UP_UPDATES)
        return config.learning_rate * min(1, 0.05 + warmed_up) * (1 - progress)

    def entropy_coef(self, config: Config) -> float:
        last = config.ent_coef if config.final_ent_coef is None else config.final_ent_coef
        return config.ent_coef + (last - config.ent_coef) * self.schedule_progress(config)
