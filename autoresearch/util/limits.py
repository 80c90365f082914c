"""Bounds on what is read or stored. docs/runs.md lists those that a candidate can meet."""

KIB, MIB, GIB = 2**10, 2**20, 2**30

SPEC_BYTES = MIB
NESTING = 100  # of folders in a candidate, and of JSON
KEYED_BYTES = MIB  # a file that is judged key by key
KEYED_ITEMS = 20_000  # its keys and values; both limits also hold with its YAML aliases written out
MARKED_BYTES = 16 * MIB  # a file in which EVOLVE-BLOCK markers count

FILE_BYTES = 100 * MIB  # each file that a candidate adds or changes
CANDIDATE_BYTES = 500 * MIB
CANDIDATE_FILES = 10_000
LEFTOVER_FILES = 500_000  # new paths in a worktree, ignored ones too

LINK_HASH_BYTES = 256 * MIB  # of linked files; the largest, beyond this, are pinned by size and mtime

ARTIFACT_FILES = 10_000
ARTIFACT_BYTES = 200 * GIB
WORKER_CACHE_BYTES = 20 * GIB  # of the files on a cluster's worker that no run is using

RESULT_BYTES = 16 * MIB
MINED_BYTES = 256 * MIB  # each file of results
REPORT_BYTES = MIB
CASES = 100_000
METRICS = 100
PROSE_CHARACTERS = 16 * KIB  # a hypothesis, a prediction, feedback
CASE_FEEDBACK_CHARACTERS, ALL_CASE_FEEDBACK_CHARACTERS, CASES_WITH_FEEDBACK = 1000, 1_000_000, 10_000
PROFILE_CHARACTERS = 4000
GUIDANCE_CHARACTERS = 2000
NOTE_CHARACTERS = 500  # that a proposer leaves for later attempts

OUTPUT_BYTES = GIB  # printed by one process, before it is ended
STDOUT_BYTES = 8 * MIB  # read for a metric: half from each end
LOG_BYTES = 256 * KIB  # stored for one process: half from each end

DISK_BYTES = 100 * GIB  # that one job may add, unless `disk` is set
DISK_RESERVE_BYTES = GIB  # that no job may take; on a disk with little room, a quarter of that room

LEFTOVER_SECONDS = (
    2.0  # for which a measured command's processes are waited for, and counted, once it has exited
)
QUICK_SECONDS = 60.0  # a job that takes at most this long is run again more readily
WAIT_SECONDS = 6 * 3600.0  # for a job that says "try later"; longer than a subscription's five-hour window
ANNOUNCED_WAIT_SECONDS = 24 * 3600.0  # at most this much more, where the job says when to come back

WORKERS = 1024  # and slots
