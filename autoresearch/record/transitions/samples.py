"""Events that record a measurement, or a figure computed from measurements."""

from autoresearch.record import events
from autoresearch.record.attempt import CONFIRM, ECHO, FINAL, GAIN_ON, PAIRED, SEARCH, TARGET
from autoresearch.record.events import Entry
from autoresearch.record.fields import StateFields
from autoresearch.record.transitions.rules import in_flight, in_pairs, require, started


def apply(state: StateFields, entry: Entry) -> bool:
    match event := entry.event:
        case events.Tried():
            attempt = in_flight(state, event.attempt)
            require(attempt.tree is None and not attempt.proposal, "a try comes before the proposal")
            attempt.tries.append(event)
            state.evaluations += 1
        case events.Profiled():
            attempt = started(state, event.attempt)
            require(attempt.accepted and not attempt.profile, "an accepted tree is profiled once")
            attempt.profile = entry
        case events.Staged():
            attempt = in_flight(state, event.attempt)
            require(event.tree == attempt.tree, "a stage is of the attempt's tree")
            require(event.stage not in attempt.stages and not attempt.samples, "a stage comes first, once")
            require((event.score is None) != (event.reason is None), "a stage has a score or a reason")
            attempt.stages[event.stage], attempt.deferrals = event, 0
            state.evaluations += 1
        case events.ChecksRun():
            _checks_run(state, event)
        case events.DuetTried():
            attempt = started(state, event.attempt)
            require(attempt.accepted, "a duet is tried on an accepted tree")
            require(not (state.duet and state.duet.evaluations), "a duet is tried once")
            state.duet = event
            if not event.obstacle and attempt.number == 0:
                attempt.paired_score = event.score
            state.evaluations += event.evaluations
        case events.Remeasured():
            _remeasure(state, event)
        case events.Measured():
            _measure(state, event)
        case events.MeasuredHeldOut():
            _measure_held_out(state, event)
        case events.Unpaired():
            _unpair(state, event)
        case events.Unsealed():
            require(state.unsealed is not state.best, "the sealed split is opened once for an attempt")
            require(started(state, event.attempt) is state.best, "it is opened for the best")
            state.unsealed = state.best
        case events.GainMeasured():
            require(started(state, event.attempt).score is not None, "a gain is a measured tree's")
            _gain(state, event)
        case events.Compared():
            require(started(state, event.attempt) is state.best, "only the best is ablated")
            state.comparisons.setdefault(event.question, []).append(event)
            started(state, event.attempt).deferrals = 0
            state.evaluations += 2
        case events.Ablated():
            require(started(state, event.attempt) is state.best, "only the best is ablated")
            state.ablation = event
            state.pruned_trees.discard(event.tree)
        case _:
            return False
    return True


def _checks_run(state: StateFields, event: events.ChecksRun) -> None:
    attempt, about = started(state, event.attempt), in_flight(state, event.about)
    require(attempt is about or attempt.accepted, "a tree is compared with a kept one")
    require(event.tree == attempt.tree, "the checks run on the attempt's tree")
    attempt.check_runs.append(event)
    about.deferrals = 0
    if any(each.reason is None for each in attempt.check_runs):
        state.flaky |= dict.fromkeys(name for each in attempt.check_runs for name in each.failed)


def _remeasure(state: StateFields, event: events.Remeasured) -> None:
    look = (event.onto, (event.attempt, *event.together))
    require(all(started(state, each).reason for each in look[1]), "only rejected attempts are measured again")
    require(started(state, event.onto).accepted, "a tree is compared with a kept one")
    require(len(event.scores) == (2 if event.tree else 0), "a tree has a pair of scores")
    state.evaluations += len(event.scores)
    if state.attempts[event.onto] is not state.best or not state.close_calls.keys() >= set(look[1]):
        return  # other workers have gone on meanwhile
    state.second_looks.pop(look, None)
    state.second_looks[look] = event.tree
    if event.tree:
        comparison = (event.tree, event.onto)
        state.earlier_pairs.setdefault(comparison, []).append(state.gain_of(*event.scores))
        if not event.together and comparison not in state.close_calls[event.attempt]:
            state.close_calls[event.attempt].append(comparison)


def _gain(state: StateFields, event: events.GainMeasured) -> None:
    if event.split == "dev":
        require(state.gain is None, "a gain is measured once")
        state.gain = event
        return
    require(event.split in state.start.held_out, "the run has that split")
    require(event.split not in state.held_out_gains, "a gain is measured once")
    opened = state.unsealed is state.attempts[event.attempt]
    require(event.split != "sealed" or opened, "the sealed split was opened for this attempt")
    state.held_out_gains[event.split] = event
    state.holdout_looks += event.split == "holdout"


def _measure(state: StateFields, event: events.Measured) -> None:
    attempt = started(state, event.attempt)
    about = (
        started(state, event.about)
        if event.purpose in (TARGET, FINAL, ECHO)
        else in_flight(state, event.about)
    )
    require(attempt is about or attempt.accepted, "a tree is compared with a kept one")
    require(
        event.purpose != CONFIRM or attempt.number in (about.incumbent, *state.in_flight),
        "a gain is confirmed against the incumbent",
    )
    require(event.tree in attempt.trees, "a sample is of one of the attempt's trees")
    require(event.evaluator == state.config.evaluator_digest, "a run has one evaluator")
    require((event.score is None) != (event.reason is None), "a sample has a score or a reason")
    require(event.index == len(attempt.samples_for(event.purpose, event.about)), "a measurement is made once")
    require(attempt is about or event.purpose != SEARCH, "a first sample is about its own attempt")
    first = attempt.sample.score if attempt.sample else None
    state.scores_vary |= None not in (first, event.score) and event.score != first
    if event.purpose == CONFIRM and not in_pairs(state, about):
        state.tested.append(about.number)
        state.tests += 1
    attempt.samples.append(event)
    attempt.groups.setdefault((event.purpose, event.about), []).append(event)
    about.deferrals = 0
    state.evaluations += 1


def _measure_held_out(state: StateFields, event: events.MeasuredHeldOut) -> None:
    attempt = started(state, event.attempt)
    sealed, purpose = event.split == "sealed", event.purpose or event.split
    for_gate = purpose == "holdout" and not state.start.inner
    about = in_flight(state, event.about) if for_gate else started(state, event.about)
    require(not state.start.inner or state.ending, "an inner run meets held-out data once it has ended")
    require(event.split in state.start.held_out, "the run has that split")
    require(not sealed or about is state.unsealed, "the sealed split was opened for this attempt")
    require(event.tree in attempt.trees, "a sample is of one of the attempt's trees")
    require(event.evaluator == state.config.evaluator_digest, "a run has one evaluator")
    require(event.index == len(attempt.held_out_for(purpose, event.about)), "a measurement is made once")
    attempt.held_out.setdefault((purpose, event.about), []).append(event)
    about.deferrals = 0
    state.evaluations += 1


def _unpair(state: StateFields, event: events.Unpaired) -> None:
    attempt, about = started(state, event.attempt), started(state, event.about)
    require(event.purpose in PAIRED, "only the half of a pair is dropped")
    gains = {FINAL: state.gain} | {name: state.held_out_gains.get(split) for split, name in GAIN_ON.items()}
    require(not gains.get(event.purpose, about.verdict), "nothing rests on it")
    key = (event.purpose, event.about)
    require(attempt.groups.get(key) or attempt.held_out.get(key), "the half was measured")
    if key in attempt.held_out:
        attempt.held_out[key].pop()
    else:
        attempt.samples.remove(attempt.groups[key].pop())
