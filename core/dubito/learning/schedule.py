"""When a round is due, and how long it trains."""

from dataclasses import dataclass


@dataclass(frozen=True)
class RoundSchedule:
    """Times are seconds of training."""

    first_round: float = 5
    longest_round: float = 30
    settle_per_label: float = 15
    """After the last label, rounds go on for this long for each label, within the next two."""
    least_settle: float = 45
    most_settle: float = 600
    scoring_share: float = 0.2
    """The time that a round spends on scoring, as a share of its training."""
    most_masks: int = 48
    """Held in a round, which is too short for more: the new ones, and a draw of the rest."""
    longest_shared_round: float = 10
    """A team's answer waits for the round under way and the next, and should show in a minute."""

    def round_seconds(self, trained_so_far: float, is_shared: bool = False) -> float:
        """Short at first, when each round changes much and somebody is waiting to see it."""
        seconds = min(self.longest_round, self.first_round + trained_so_far / 5)
        return min(seconds, self.longest_shared_round) if is_shared else seconds

    def settle_seconds(self, labels: int) -> float:
        return min(self.most_settle, max(self.least_settle, self.settle_per_label * labels))
