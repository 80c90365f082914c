"""Makes an evaluator from the training data of the CrunchDAO / ADIA Lab structural break challenge (real-time).

It needs the extra `autoresearch[crunch]`. docs/examples.md describes the files that it reads.
"""

import json
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click
import numpy as np
import tomlkit
from numpy.typing import NDArray

HERE = Path(__file__).parent
NAME = "crunch-structural-break"
VALUES, LABELS = "X_train.parquet", "y_train_index.parquet"
REFERENCE, ONLINE = 1, 2  # in the column `period`
NO_BREAK = -1  # in the column `tau_index`


class BadData(click.ClickException):
    exit_code = 2


def columns(path: Path, names: list[str], filters: object = None) -> list[NDArray[Any]]:
    """pandas stores the levels of an index as columns, except that of a range it stores only the bounds."""
    try:
        import pyarrow
        from pyarrow import parquet
    except ImportError:
        raise BadData("Reading Parquet needs pyarrow. Run: pip install 'autoresearch[crunch]'") from None
    if not path.is_file():
        raise BadData(f"{path} is missing. Name the `data` folder of the challenge's real-time edition.")
    try:
        schema = parquet.read_schema(path)
        levels = (schema.pandas_metadata or {}).get("index_columns", [])
        found = {
            level["name"]: np.arange(level["start"], level["stop"], level["step"])
            for level in levels
            if isinstance(level, dict)
        }
        stored = [name for name in names if name not in found]
        for name in stored:
            if name not in schema.names:
                raise BadData(
                    f"{path} has no column or index level `{name}`, only {', '.join(schema.names)}. "
                    "Download the data of the challenge's real-time edition."
                )
            kind = schema.field(name).type
            if not (pyarrow.types.is_integer(kind) or pyarrow.types.is_floating(kind)):
                raise BadData(f"In {path}, `{name}` holds {kind}. Make it a column of numbers.")
        table = parquet.read_table(path, columns=stored, filters=filters)
    except (pyarrow.ArrowException, OSError) as error:
        raise BadData(f"{path} cannot be read. Download it again. pyarrow says: {error}") from None
    found |= {name: table[name].to_numpy() for name in stored}
    for name in names:
        if not np.isfinite(found[name]).all():
            raise BadData(f"In {path}, `{name}` has missing or infinite values. Download it again.")
    return [found[name] for name in names]


def series(folder: Path, most: int) -> Iterator[dict[str, object]]:
    """The first ones by id, in the form that break_series.py reads."""
    ids, taus = columns(folder / LABELS, ["id", "tau_index"])
    labels = dict(zip(ids.tolist(), taus.tolist(), strict=True))
    if not labels or len(labels) < len(ids):
        raise BadData(f"{folder / LABELS} must have one row for each id. Download it again.")
    chosen = sorted(labels)[:most]
    filters = [("id", "<=", chosen[-1])] if most < len(labels) else None
    ids, times, periods, values = columns(folder / VALUES, ["id", "time", "period", "value"], filters)
    if unmatched := set(chosen).symmetric_difference(np.unique(ids).tolist()):
        raise BadData(
            f"The id {min(unmatched)} is in only one of {VALUES} and {LABELS}. Download both again."
        )

    order = np.lexsort((times, ids))
    for id, rows in zip(chosen, np.split(order, np.flatnonzero(np.diff(ids[order])) + 1), strict=True):
        period, tau = periods[rows], labels[id]
        reference, online = values[rows[period == REFERENCE]], values[rows[period == ONLINE]]
        if len(np.unique(times[rows])) < len(rows):
            problem = "two rows with the same `time`"
        elif set(period.tolist()) != {REFERENCE, ONLINE} or (period[1:] < period[:-1]).any():
            problem = f"a `period` that is not first {REFERENCE} and then {ONLINE}"
        elif tau not in range(NO_BREAK, len(online)):
            problem = (
                f"a `tau_index` of {tau}, which is not {NO_BREAK} or one of its {len(online)} online steps"
            )
        else:
            break_at = None if tau == NO_BREAK else int(tau)
            yield {"id": id, "break_at": break_at, "reference": _short(reference), "online": _short(online)}
            continue
        raise BadData(f"The series {id} has {problem}. Fix it, or download the data again.")


def _short(values: NDArray[Any]) -> list[float]:
    """Nine digits hold any 32-bit float."""
    return [float(f"{value:.9g}") for value in values.astype(np.float32).tolist()]


def write_evaluator(folder: Path) -> None:
    """The bundled judge, with other splits and room for more data."""
    evaluator = tomlkit.parse((HERE / "evaluator.toml").read_text()).unwrap()
    splits = {"dev": "series.jsonl", "holdout_fraction": 0.25, "sealed_fraction": 0.25}
    evaluator |= {"name": NAME, "timeout": "1h", "memory": "8GiB", "splits": splits}
    for file in evaluator["files"]:
        shutil.copyfile(HERE / file, folder / file)
    (folder / "evaluator.toml").write_text(tomlkit.dumps(evaluator))


@click.command(help="Converts the challenge's files in DATA, and writes an evaluator for them into OUT.")
@click.argument("data", type=click.Path(exists=True, file_okay=False, path_type=Path))
@click.argument("out", type=click.Path(path_type=Path))
@click.option("--series", "most", type=click.IntRange(1), default=2000, show_default=True, help="At most.")
def main(data: Path, out: Path, most: int) -> None:
    if out.exists():
        raise BadData(f"{out} already exists. Name a new folder.")
    lines = [json.dumps(each, separators=(",", ":")) + "\n" for each in series(data, most)]
    try:
        out.mkdir(parents=True)
        with (out / "series.jsonl").open("w") as file:
            file.writelines(lines)
        write_evaluator(out)
    except OSError as error:
        raise BadData(f"{out} cannot be written: {error.strerror}. Name another folder.") from None
    click.echo(
        f"Converted {len(lines)} series. Next:\n"
        f"  autoresearch evaluator add {out / 'evaluator.toml'}\n"
        f'  set evaluator = "{NAME}" in autoresearch.toml\n'
        f"  move {data} out of the search's reach: it has the held-out labels, and the sandbox does not hide it"
    )


if __name__ == "__main__":
    main()
