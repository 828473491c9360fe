"""A result is opened, checked and brought to today's format. Its file is never changed."""

from pathlib import Path

from phenoscout.errors import LayerError
from phenoscout.results.result import Result
from phenoscout.results.upgrading import upgrade
from phenoscout.vector.records import FORMAT_VERSION, find_record, read_record


def read_result(path: Path, *jobs: str, or_copy: bool = False) -> Result:
    """Open a result, and refuse a file from none of these `jobs` or from a newer Phenoscout.

    With `or_copy`, a file with no record, such as an exported copy, is accepted.
    """
    result = Result(path, find_record(path) if or_copy else read_record(path))
    if not result.record:
        return result
    if result.record["format_version"] > FORMAT_VERSION:
        raise LayerError(f"{path} was written by a newer Phenoscout. Upgrade this one.")
    if result.record["job"] not in jobs:
        commands = " or ".join(f"`phenoscout {job}`" for job in jobs)
        raise LayerError(
            f"{path} was written by `phenoscout {result.record['job']}`. Give the output of {commands}."
        )
    return upgrade(result) if result.record["format_version"] < FORMAT_VERSION else result
