#!/bin/sh
# One night, in two halves. Each runs in a fresh clone of the default branch, on a machine of its own.
#   nightly.sh search DIR    runs the proposer and its candidates, and must have no right to push
#   nightly.sh publish DIR   pushes what search left in DIR, and runs none of it
set -eu

evaluator=${EVALUATOR:-autoresearch-evaluator.toml}
objective=${OBJECTIVE:-autoresearch.toml}
memory=autoresearch/logbook # a branch that holds nothing but logbook.yaml

search() {
    AUTORESEARCH_HOME=$(mktemp -d)
    export AUTORESEARCH_HOME
    autoresearch evaluator add "$evaluator"
    if git rev-parse --quiet --verify "origin/$memory" >/dev/null; then
        git show "origin/$memory:logbook.yaml" >"$out/logbook.yaml"
        autoresearch logbook update "$out/logbook.yaml"
    fi

    ended=0
    # Whoever can change the objective on this branch can change this script too.
    autoresearch run --trust "$objective" || ended=$?
    [ "$ended" -le 1 ] || exit "$ended" # 1 is a halt, whose failures are worth remembering
    autoresearch logbook update
    autoresearch logbook export "$out/logbook.yaml"

    if autoresearch export --if-proven --branch autoresearch/tonight; then
        autoresearch report --output "$out/report.md"
        autoresearch report --output "$out/report.html"
        git bundle create --quiet "$out/gain.bundle" HEAD..autoresearch/tonight
    else
        [ $? -eq 1 ] # 1 is "no proven gain", and anything else a fault
    fi
    exit "$ended"
}

publish() {
    if [ -f "$out/gain.bundle" ]; then
        git fetch --quiet "$out/gain.bundle" autoresearch/tonight
        # Named here, so that nothing in DIR can choose which branch is written.
        git push origin "FETCH_HEAD:refs/heads/autoresearch/nightly-$(date -u +%F)-$(git rev-parse --short FETCH_HEAD)"
    fi
    if [ -f "$out/logbook.yaml" ]; then
        blob=$(git hash-object -w --stdin <"$out/logbook.yaml")
        tree=$(printf '100644 blob %s\tlogbook.yaml\n' "$blob" | git mktree)
        last=$(git rev-parse --quiet --verify "origin/$memory") || true
        if [ -z "$last" ] || [ "$tree" != "$(git rev-parse "$last^{tree}")" ]; then
            commit=$(git commit-tree ${last:+-p "$last"} -m "Update the logbook" "$tree")
            git push origin "$commit:refs/heads/$memory"
        fi
    fi
}

case "$# ${1:-}" in
"2 search" | "2 publish") out=$2 ;;
*) echo "Usage: $0 search|publish DIR" >&2 && exit 2 ;;
esac
mkdir -p "$out"
git config user.name >/dev/null || git config user.name autoresearch
git config user.email >/dev/null || git config user.email autoresearch@example.invalid
if [ "$1" = search ]; then search; else publish; fi
