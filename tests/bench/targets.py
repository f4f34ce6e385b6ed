"""The performance targets for sherd's time and memory."""

from dataclasses import dataclass

from measure import Measurement

Result = dict[str, Measurement]  # by engine

MEMORY_ALLOWANCE_BYTES = 256 << 20  # A peak below this always meets the memory target.


@dataclass(frozen=True)
class Target:
    """A bound on the ratio between sherd's time and a baseline's.

    sherd must be `factor` times as fast as the baseline or, with `is_upper_bound`, take at most
    `factor` times as long. The baseline is the engine named by `baseline`, or else the fastest
    peer. The time of the engine named by `subtracted` is first subtracted from the ratio's
    numerator.
    """

    factor: float
    is_upper_bound: bool = False
    baseline: str | None = None
    subtracted: str | None = None

    def is_baseline(self, engine: str) -> bool:
        return (
            engine == self.baseline if self.baseline else engine not in ("sherd", self.subtracted)
        )

    def get_baseline(self, result: Result) -> str:
        return min(filter(self.is_baseline, result), key=lambda engine: result[engine].seconds)

    def get_ratio(self, result: Result) -> float:
        sherd_seconds = result["sherd"].seconds
        baseline_seconds = result[self.get_baseline(result)].seconds
        overhead = result[self.subtracted].seconds if self.subtracted else 0
        return (
            (sherd_seconds - overhead) / baseline_seconds
            if self.is_upper_bound
            else (baseline_seconds - overhead) / sherd_seconds
        )

    def is_met(self, result: Result) -> bool:
        ratio = self.get_ratio(result)
        return ratio <= self.factor if self.is_upper_bound else ratio >= self.factor

    def is_memory_met(self, result: Result) -> bool:
        baseline_bytes = result[self.get_baseline(result)].peak_bytes
        return result["sherd"].peak_bytes <= max(baseline_bytes, MEMORY_ALLOWANCE_BYTES)


MAIN_TARGET = Target(2)
PARITY_TARGET = Target(1)
MEAN_SPEEDUP = 4
