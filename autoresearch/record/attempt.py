"""Everything that the record holds about one attempt. Only `transitions` changes it."""

from dataclasses import dataclass, field
from typing import Any

from autoresearch.record import events
from autoresearch.record.events import Entry
from autoresearch.util.values import Verdict

# The purposes of samples.
SEARCH = "search"  # an attempt's first
REPEAT = "repeat"  # of one tree, to learn its noise or keep its score current
CONFIRM = "confirm"  # in pairs, candidate against incumbent
CASES = "cases"  # in pairs, candidate against baseline, for `max_case_loss` and `max_regressions`
SECOND = "second"  # in pairs, candidate against incumbent, for the metric of `tie_break` or of a constraint
TIE = "tie"  # in pairs, candidate against the last keep that did not win on `tie_break`
TARGET = "target"  # of the best, to see whether it has reached the target
VERIFY = "verify"  # of a would-be keep, built from nothing, and if need be in pairs with the incumbent
ECHO = "echo"  # of the best, on a final pair's seed again, to see whether the seed matters
FINAL = "final"  # in pairs, best against baseline, for the gain on dev
GAIN_ON = {"holdout": "holdout_gain", "sealed": "sealed_gain"}  # likewise, on each held-out split

PAIRED = (CONFIRM, CASES, SECOND, TIE, VERIFY, FINAL, "holdout", *GAIN_ON.values())

_LONGEST_BACKOFF = 300


@dataclass
class Attempt:
    number: int
    parent: int | None  # the attempt that it is a change to; a merge moves it
    proposer: str = ""  # the name of the one that has it, or made it
    tunes: int | None = None  # as in `AttemptStarted`
    trees: list[str] = field(default_factory=list)
    proposal: events.Proposed | None = None
    samples: list[events.Measured] = field(default_factory=list)
    # The same by purpose and `about`, and the held-out ones too. Without a purpose, the split is theirs.
    groups: dict[tuple[str, int], list[events.Measured]] = field(default_factory=dict)
    held_out: dict[tuple[str, int], list[events.MeasuredHeldOut]] = field(default_factory=dict)
    findings: dict[str, events.Checked] = field(default_factory=dict)  # by check
    verdict: Verdict | None = None
    reason: str | None = None
    confirmed: bool | None = None
    incumbent: int | None = None  # the attempt that it has to beat
    merges: list[events.Merged] = field(default_factory=list)  # each voids the samples and findings before it
    stages: dict[str, events.Staged] = field(default_factory=dict)
    check_runs: list[events.ChecksRun] = field(default_factory=list)  # of its present tree
    in_turn: bool = False  # a duet for it has failed, so it gets no more
    paired_score: float | None = None  # in place of its samples' median, which would not compare with others
    gain: float = 0.0  # as in `Decided`
    noise: float = 0.0
    reopened: events.Reopened | None = None
    kept_with: int | None = None  # the attempt that was kept with this one's change in it
    as_is: bool = False  # a person wants exactly this tree measured
    children: int = 0
    depth: int = 0  # steps from the baseline
    repeats: dict[str, Any] = field(default_factory=dict)
    tries: list[events.Tried] = field(default_factory=list)
    profile: Entry | None = None
    deferrals: int = 0  # how often in a row its job was postponed
    wait: float | None = None  # the seconds that the last deferral asked for
    entries: list[Entry] = field(default_factory=list)  # including the incumbent's samples in its pairs

    @property
    def own_entries(self) -> list[Entry]:
        """The entries about its own tree, up to its verdict."""
        own = [entry for entry in self.entries if getattr(entry.event, "attempt", None) == self.number]
        verdicts = [n for n, entry in enumerate(own, 1) if isinstance(entry.event, events.Decided)]
        return own[: verdicts[-1]] if verdicts and self.verdict else own

    @property
    def accepted(self) -> bool:
        """Whether it is or was the best."""
        return self.verdict in ("baseline", "kept")

    @property
    def tree(self) -> str | None:
        return self.trees[-1] if self.trees else None

    def samples_for(self, purpose: str, about: int) -> list[events.Measured]:
        return self.groups.get((purpose, about), [])

    def held_out_for(self, purpose: str, about: int) -> list[events.MeasuredHeldOut]:
        return self.held_out.get((purpose, about), [])

    @property
    def backoff(self) -> float:
        """Seconds to wait before a postponed job starts again."""
        return max(float(min(2 ** min(self.deferrals - 1, 10), _LONGEST_BACKOFF)), self.wait or 0)

    def waits_at(self, time: float) -> bool:
        return bool(self.deferrals) and time < self.entries[-1].time + self.backoff

    @property
    def submitted(self) -> bool:
        return bool(self.proposal and self.proposal.submission)

    @property
    def paths(self) -> list[str]:
        return self.proposal.paths if self.proposal else []

    @property
    def conflict(self) -> events.Merged | None:
        return next((each for each in self.merges if each.conflicts), None)

    @property
    def won_on(self) -> str:
        return self.findings["selection"].won_on if "selection" in self.findings else ""

    @property
    def flags(self) -> list[str]:
        return [str(each.reason) for each in self.findings.values() if each.result == "flagged"]

    @property
    def sample(self) -> events.Measured | None:
        """Its first sample."""
        return next(iter(self.samples_for(SEARCH, self.number)), None)

    @property
    def with_artifacts(self) -> events.Measured | None:
        """Always the first sample, so that a lucky repeat never picks the model that ships."""
        first = self.sample
        return first if first and first.artifacts and (self.accepted or not self.verdict) else None

    @property
    def score(self) -> float | None:
        """The median of the samples that its own verdict rests on. None if one of them failed."""
        seen = [
            sample.score for purpose in (SEARCH, CONFIRM) for sample in self.samples_for(purpose, self.number)
        ]
        scores = sorted(score for score in seen if score is not None)
        if not scores or len(scores) < len(seen) or self.verdict == "failed":
            return None
        if self.paired_score is not None:
            return self.paired_score
        low, high = scores[(len(scores) - 1) // 2], scores[len(scores) // 2]
        return low + (high - low) / 2
