"""One budget, shared among several runs."""

from collections.abc import Callable, Sequence

from evenhand.project.job import Job


def share_out(
    total: int | None, jobs: Sequence[Job], run: Callable[[Job, int | None], None]
) -> None:
    """Runs each job with the most calls that it may hold, which may be none at all.

    Each gets an even share of what those before it left, so that one which never settles can't
    starve the rest. What is then left goes to those that their share cut short. Stored answers
    count, so running again spends no more.
    """
    if total is None:
        for job in jobs:
            run(job, job.options.get("budget"))
        return
    waiting = list(jobs)
    while waiting:
        before, cut_short = _held(jobs), []
        for at, job in enumerate(waiting):
            share = _share(job, waiting[at:], left=max(total - _held(jobs), 0))
            own = job.options.get("budget")
            run(job, min(share, own or share))
            if job.error:
                # Its share is set aside, or there would be nothing to resume it with.
                job.held = max(job.held, min(share, own or share))
            elif job.is_cut_short and (own is None or share < own):
                cut_short.append(job)
        waiting = cut_short if before < _held(jobs) < total else []


def _share(job: Job, waiting: Sequence[Job], left: int) -> int:
    even = -(-(left + _held(waiting)) // len(waiting))
    return min(max(even, job.held), job.held + left)


def _held(jobs: Sequence[Job]) -> int:
    return sum(job.held for job in jobs)
