"""Events that take an attempt from its start to its verdict."""

from collections import Counter

from autoresearch.config.reasons import CUT_SHORT
from autoresearch.record import events
from autoresearch.record.attempt import CONFIRM, PAIRED, Attempt
from autoresearch.record.events import Entry
from autoresearch.record.fields import StateFields
from autoresearch.record.transitions import standings
from autoresearch.record.transitions.rules import in_flight, in_pairs, require, started

_CLOSE_CALLS = 100  # the latest


def apply(state: StateFields, entry: Entry) -> bool:
    match event := entry.event:
        case events.Submitted():
            require(state.best, "the baseline comes first")
            require(event.base is None or started(state, event.base).tree, "a change is to a tree")
            state.submissions.append(entry)
            state.pruned_trees.discard(event.tree)
        case events.AttemptStarted():
            _start_attempt(state, event)
        case events.Deferred():
            attempt = started(state, event.attempt)
            require(not event.successor or event.successor in state.config.proposers, "a proposer takes over")
            if event.cause == "duet":  # there is nothing to wait for
                attempt.in_turn = True
            else:
                attempt.deferrals, attempt.wait = attempt.deferrals + 1, event.wait
        case events.Withdrawn():
            attempt = in_flight(state, event.attempt)
            require(attempt is state.attempts[-1], "only the latest attempt is withdrawn")
            require(not attempt.tree and not attempt.proposal, "it has no proposal")
            del state.attempts[-1], state.in_flight[attempt.number]
            state.attempts[attempt.parent or 0].children -= 1
        case events.Proposed():
            _propose(state, event)
        case events.Merged():
            _merge(state, event)
        case events.Reopened():
            _reopen(state, event)
        case events.Checked():
            attempt = in_flight(state, event.attempt)
            require(attempt.number and attempt.score is not None, "only a measured candidate is checked")
            require(event.check not in attempt.findings, "a check is made once")
            require(
                (event.result in ("flagged", "vetoed")) == bool(event.reason),
                "a flag or a veto has a reason",
            )
            attempt.findings[event.check], attempt.deferrals = event, 0
            if event.result == "flagged":
                state.flagged.add(attempt.number)
        case events.Decided():
            _decide(state, event)
        case _:
            return False
    return True


def _start_attempt(state: StateFields, event: events.AttemptStarted) -> None:
    require(state.ending is None, "the run has not ended")
    require(event.attempt == len(state.attempts), "attempts are numbered in order")
    require((event.parent is None) == (event.attempt == 0), "only the baseline has no parent")
    require(not event.proposer or event.proposer in state.config.members, "its proposer is one of the run's")
    if event.tunes is not None:
        handed = started(state, event.tunes).proposal
        require(handed and handed.tune, "only constants that were handed over are tuned")
    incumbent = state.best.number if state.best else None
    attempt = Attempt(event.attempt, event.parent, event.proposer, event.tunes, incumbent=incumbent)
    if event.parent is None:
        attempt.trees.append(state.start.tree)
    else:
        parent = started(state, event.parent)
        require(state.best, "the baseline comes first")
        require(parent.verdict and parent.tree, "a parent has a verdict and a tree")
        require(parent.tree not in state.pruned_trees, "a parent's tree is in the store")
        limit = state.budget.attempts
        require(
            limit is None or event.attempt <= limit or state.submissions, "the budget has an attempt left"
        )
        parent.children += 1
        attempt.depth = parent.depth + 1
    state.attempts.append(attempt)
    state.in_flight[attempt.number] = attempt


def _propose(state: StateFields, event: events.Proposed) -> None:
    attempt = in_flight(state, event.attempt)
    require(attempt.number and not attempt.proposal, "a candidate is proposed once")
    require((event.tree is None) != (event.reason is None), "a proposal has a tree or a reason")
    waiting = [entry.seq for entry in state.submissions[:1]]
    require(event.submission in (None, *waiting), "submissions are taken in order")
    if event.submission is not None:
        attempt.as_is = getattr(state.submissions.pop(0).event, "base", None) is None
        attempt.tunes = None
        _rebase_on_best(state, attempt)  # whichever parent it was started with
    attempt.proposal, attempt.deferrals = event, 0
    if event.tree:
        attempt.trees.append(event.tree)
        state.pruned_trees.discard(event.tree)


def _merge(state: StateFields, event: events.Merged) -> None:
    attempt = in_flight(state, event.attempt)
    require(attempt.number and attempt.tree, "only a candidate's tree is merged")
    require(state.best and state.best.number == event.onto != attempt.incumbent, "it goes onto a new best")
    require(not (event.tree and event.conflicts), "a conflict gives no tree")
    require(all(each.result != "vetoed" for each in attempt.findings.values()), "a veto stands")
    _start_over(state, attempt, event)
    if event.conflicts:
        state.conflicts = dict([*state.conflicts.items(), (attempt.number, len(state.attempts))][-10:])


def _reopen(state: StateFields, event: events.Reopened) -> None:
    look = (event.onto, (event.attempt, *event.together))
    require(state.ending is None, "the run has not ended")
    require(all(each in state.close_calls for each in look[1]), "only close calls are reopened")
    require(state.second_looks.get(look) == event.tree, "their tree was measured against the best")
    attempt = state.attempts[event.attempt]
    require(not attempt.children, "a parent keeps its tree")
    state.second_looks[look] = None
    del state.close_calls[attempt.number]
    state.verdicts = dict(Counter(state.verdicts) - Counter(rejected=1))
    attempt.verdict, attempt.reason, attempt.reopened = None, None, event
    state.in_flight[attempt.number] = attempt
    _start_over(state, attempt, events.Merged(event.attempt, event.onto, event.tree))


def _start_over(state: StateFields, attempt: Attempt, merge: events.Merged) -> None:
    """Void its samples and findings, and the other halves of its pairs."""
    if in_pairs(state, attempt):
        state.tested.remove(attempt.number)
    for partner in state.accepted:
        for purpose in PAIRED:
            partner.groups.pop((purpose, attempt.number), None)
    if merge.tree:
        _rebase_on_best(state, attempt)
        attempt.trees.append(merge.tree)
        attempt.stages, attempt.check_runs = {}, []
        state.pruned_trees.discard(merge.tree)
    attempt.merges.append(merge)
    attempt.incumbent, attempt.deferrals, attempt.paired_score = merge.onto, 0, None
    attempt.samples, attempt.groups, attempt.held_out, attempt.findings = [], {}, {}, {}


def _rebase_on_best(state: StateFields, attempt: Attempt) -> None:
    assert state.best
    if not attempt.tree:  # so the parent that it was meant for has not been explored
        state.attempts[attempt.parent or 0].children -= 1
        state.best.children += 1
    attempt.parent = attempt.incumbent = state.best.number
    attempt.depth = state.best.depth + 1


def _decide(state: StateFields, event: events.Decided) -> None:
    attempt = in_flight(state, event.attempt)
    accepted = event.verdict in ("baseline", "kept")
    allowed = ("kept", "rejected", "failed", "refused") if attempt.number else ("baseline", "failed")
    require(event.verdict in allowed, "the verdict suits the attempt")
    require(accepted == (event.reason is None), "every verdict but baseline and kept has a reason")
    require(event.incumbent == attempt.incumbent, "a verdict names the incumbent")
    require(not accepted or event.incumbent == (state.best and state.best.number), "a keep beats the best")
    measured = accepted or event.verdict == "rejected"
    screened = attempt.stages or (attempt.sample and attempt.sample.reason == "behind")
    require(
        not measured or attempt.score is not None or (screened and not accepted),
        "the verdict rests on a score",
    )
    vetoed = any(each.result == "vetoed" for each in attempt.findings.values())
    require(not (accepted and vetoed), "a veto stands")
    attempt.verdict, attempt.reason, attempt.repeats = event.verdict, event.reason, event.repeats
    attempt.paired_score = event.score
    if event.baseline is not None:
        state.attempts[0].paired_score = event.baseline
    if event.reason == "unconfirmed":
        _keep_evidence(state, attempt)
    elif event.verdict == "rejected":
        state.rejected |= dict.fromkeys(state.identities(attempt), attempt.number)
    del state.in_flight[attempt.number]
    state.last_decided = attempt
    state.verdicts[event.verdict] = state.verdicts.get(event.verdict, 0) + 1
    if accepted:
        state.best, state.gain, state.held_out_gains = attempt, None, {}
        attempt.confirmed, attempt.gain, attempt.noise = event.confirmed, event.gain, event.noise
        state.comparisons, state.ablation, state.second_looks = {}, None, {}
        state.gained += event.gain
        for number in attempt.reopened.together if attempt.reopened else ():
            state.attempts[number].kept_with = attempt.number
            state.close_calls.pop(number, None)
        step = attempt
        while step.parent is not None and not (step := state.attempts[step.parent]).accepted:
            if step.verdict == "rejected":  # and yet it was no dead end
                step.kept_with = step.kept_with or attempt.number
        state.accepted.append(attempt)
    if attempt.tunes:  # it is part of an idea that was counted already, and its failures end only the tuning
        state.since_keep = 0 if accepted else state.since_keep
    elif event.reason not in CUT_SHORT:
        state.since_keep = 0 if accepted else state.since_keep + 1
        # A proposer cannot know what another run has tried, and a person's mistakes are not the proposer's.
        excused = event.repeats.get("run", state.start.run) != state.start.run or attempt.submitted
        excused = excused or event.reason == "rolled_back"
        state.failures = 0 if measured else state.failures + (not excused)
        if not attempt.submitted:
            standings.count(state, attempt, failed=not (measured or excused), measured=measured)


def _keep_evidence(state: StateFields, attempt: Attempt) -> None:
    """Its pairs count for a later attempt with the same tree, and for a second look."""
    if not attempt.tree or attempt.incumbent is None:
        return
    state.undecided.update(state.identities(attempt))
    comparison = (attempt.tree, attempt.incumbent)
    new, old = (
        each.samples_for(CONFIRM, attempt.number) for each in (attempt, state.attempts[comparison[1]])
    )
    state.earlier_pairs.setdefault(comparison, []).extend(
        state.gain_of(one.score, other.score)
        for one, other in zip(new, old, strict=False)
        if one.score is not None and other.score is not None
    )
    if new and not attempt.reopened:
        others = {number: known for number, known in state.close_calls.items() if comparison not in known}
        state.close_calls = dict([*others.items(), (attempt.number, [comparison])][-_CLOSE_CALLS:])
