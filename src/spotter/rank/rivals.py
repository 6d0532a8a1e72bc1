"""Whether two tools do the same job."""

from spotter.model import Tool
from spotter.rank.embedder import embed
from spotter.rank.lexical import spaced
from spotter.rank.passages import profile

# Read off the pairs in a catalog of popular plugins. It errs towards "the same", which costs only a note.
SAME_JOB = 0.58
SAME_JOB_WHATEVER_THE_NAMES = 0.73


def do_same_job(one: Tool, other: Tool) -> bool:
    if one.server and one.server == other.server:  # They read alike, but a server has one tool for each job.
        return False
    names = [spaced(tool.name) for tool in (one, other)]
    # Without the plugin's name, which would make all of its tools alike.
    uses = [profile(tool).summary.partition(": ")[2] for tool in (one, other)]
    if all(uses) and _similarity(uses) >= SAME_JOB_WHATEVER_THE_NAMES:
        return True
    both = [f"{name}: {use}" for name, use in zip(names, uses, strict=True)]
    return (_similarity(names) + _similarity(both)) / 2 >= SAME_JOB


def _similarity(pair: list[str]) -> float:
    first, second = map(embed, pair)
    return float(first @ second)
