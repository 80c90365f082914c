from autoresearch.home import RunFolder
from autoresearch.record import events
from autoresearch.record.inbox import add_request, claim, pending_requests, unread_refusals
from autoresearch.record.writer import Tracker
from tests.record.test_state import START


def test_a_request_that_is_taken_back_after_it_was_listed_is_passed_over(tmp_path):
    Tracker.create(folder := RunFolder(tmp_path), START)
    taken_back, standing = (add_request(folder, events.Steered(), text=text) for text in ("No", "Yes"))
    listed = pending_requests(folder)
    taken_back.unlink()
    with Tracker(folder) as tracker:
        tracker.answer_requests(listed)
        assert tracker.state.requests == {standing.stem}
    assert pending_requests(folder) == []


def test_a_request_is_not_answered_while_its_sender_takes_it_back(tmp_path):
    Tracker.create(folder := RunFolder(tmp_path), START)
    request = add_request(folder, events.Steered(), text="No")
    with Tracker(folder) as tracker, claim(request):
        tracker.answer_requests()
        assert not tracker.state.requests and request.exists()


def test_neither_a_request_that_was_recorded_nor_a_second_stop_is_a_refusal(tmp_path):
    Tracker.create(folder := RunFolder(tmp_path), START)
    request = add_request(folder, events.Steered(), text="Once")
    for event in (events.StopRequested(), events.RunEnded("stopped", "stop")) * 2:
        add_request(folder, event)
    with Tracker(folder) as tracker:
        tracker.append(events.Steered(), request=request.stem, text="Once")
        tracker.answer_requests()
        assert len(tracker.entries) == 4
    assert pending_requests(folder) == unread_refusals(folder) == []
