"""Which task runs when, and in which process."""

import queue
import sys
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from typing import Any, Generic, Self, TypeVar, cast

from shaderkit.backends.pool import Pool
from shaderkit.commands.jobs import turns
from shaderkit.commands.jobs.messages import Assignment, Completion, Message, ShowStatus
from shaderkit.commands.jobs.process import JobProcess
from shaderkit.commands.progress import Listener, status_of
from shaderkit.system import POLL_SECONDS
from shaderkit.toolchain.contention import Stage
from shaderkit.toolchain.machine import usable_cores, usable_memory

Given = TypeVar("Given")
Returned = TypeVar("Returned")

_PROCESS_BYTES = 300 << 20
"""The usual peak of a job's process, and of each of its backends' workers."""
_MOST_JOBS_ON_A_GPU = 16
"""Each job opens the GPU once for each backend, which takes of its memory."""
_MOST_OPENING = 12
"""A driver opens devices one at a time, so if all jobs asked at once, none could begin for long."""


@dataclass(eq=False)
class Task(Generic[Given, Returned]):
    function: Callable[[Given, Pool, ShowStatus], Returned]
    """It, its item and its value may be pickled: a module's function, or a `partial` of one."""
    item: Given
    title: str
    if_lost: Callable[[str], Returned]
    """Makes the value from the reason, should the task take its process down."""
    cost: float = 0.0
    """A guess at its time, in any one unit."""
    completion: Completion | None = None


def default_jobs(pool: Pool, task_bytes: int = 0) -> int:
    """The usable cores, or as many as memory has room for with the backends that `pool` found."""
    job_bytes = task_bytes + _PROCESS_BYTES * (1 + max(1, len(pool.devices())))
    jobs = min(usable_cores(), usable_memory() // job_bytes)
    return max(1, min(jobs, _MOST_JOBS_ON_A_GPU) if _on_gpus(pool) else jobs)


def _on_gpus(pool: Pool) -> int:
    """How many of a job's workers open a GPU."""
    return sum(not device.software for device in pool.devices().values())


class Scheduler:
    """Runs up to `jobs` tasks at once. With one job, or a lone task, this process does the work.

    A task that loses its process, or meets a timeout or a driver's failure, runs again with the
    machine to itself, and only that run counts.
    """

    def __init__(self, jobs: int | None, pool: Pool, listener: Listener | None = None) -> None:
        self._jobs = jobs or default_jobs(pool)
        self._pool = pool
        self._listener = listener
        self._waiting: list[Task[Any, Any]] = []
        self._again: list[Task[Any, Any]] = []
        self._running: dict[Task[Any, Any], JobProcess] = {}
        self._alone: Task[Any, Any] | None = None
        self._stages: dict[Task[Any, Any], Stage] = {}
        self._idle: list[JobProcess] = []
        self._has_processes = False
        self._messages = queue.SimpleQueue[tuple[Task[Any, Any], Message]]()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *error: object) -> None:
        JobProcess.stop([*self._idle, *self._running.values()])

    def map(self, tasks: Iterable[Task[Any, Returned]]) -> Iterator[Returned]:
        """The values, in order. Ctrl-C gives those that had finished, and is then raised."""
        tasks = list(tasks)
        self.submit(tasks)
        for index, task in enumerate(tasks):
            try:
                value = self.value(task)
            except KeyboardInterrupt:
                yield from (self.value(each) for each in tasks[index:] if each.completion)
                raise
            yield value

    def submit(self, tasks: Iterable[Task[Any, Any]]) -> None:
        """They go ahead of those that were submitted before."""
        self._waiting[:0] = tasks

    def value(self, task: Task[Any, Returned]) -> Returned:
        """Waits for a submitted task. What it printed or raised comes out now."""
        while not task.completion:
            if self._has_processes or min(self._jobs, len(self._waiting)) > 1:
                self._assign()
                self._receive()
            else:
                self._run_here(task)
        completion = task.completion
        if completion.printed:
            sys.stdout.write(completion.printed)
        if completion.error:
            raise completion.error
        if completion.death:
            return task.if_lost(f"the process that ran it {completion.death}")
        return cast(Returned, completion.value)

    def _status_of(self, task: Task[Any, Any]) -> ShowStatus:
        return status_of(task.title, self._listener) if self._listener else lambda _: None

    def _run_here(self, task: Task[Any, Any]) -> None:
        self._waiting.remove(task)
        value = task.function(task.item, self._pool, self._status_of(task))
        task.completion = Completion(value)

    def _assign(self) -> None:
        if not self._has_processes:
            self._has_processes = True
            self._pool.close()
        for task in turns.resumed(self._stages):
            self._resume(task, None)
        if self._again and not self._running:
            JobProcess.stop(self._idle)  # for their memory
            self._idle = []
            self._alone = self._again.pop(0)
            self._begin(self._alone)
        while self._waiting and self._has_room():
            self._begin(self._take_next())

    def _has_room(self) -> bool:
        stages = list(self._stages.values())
        opening = stages.count(Stage.STARTING) * _on_gpus(self._pool)
        is_held = self._alone or self._again or Stage.QUIET in stages
        can_open = bool(self._idle) or opening < _MOST_OPENING
        return len(stages) < self._jobs and can_open and not is_held

    def _take_next(self) -> Task[Any, Any]:
        """In order, so that results flow, but for a task so long that it could be left for last."""
        longest = max(self._waiting, key=lambda task: task.cost)
        share = sum(task.cost for task in self._waiting) / self._jobs
        task = longest if 3 * longest.cost > share else self._waiting[0]
        self._waiting.remove(task)
        return task

    def _begin(self, task: Task[Any, Any]) -> None:
        at_once = min(self._jobs, len(self._running) + len(self._waiting) + 1)
        threads = max(1, usable_cores() // at_once)
        self._stages[task] = Stage.WORKING if self._idle else Stage.STARTING
        self._running[task] = self._idle.pop() if self._idle else JobProcess(self._pool, threads)
        self._resume(task, Assignment(task.function, task.item, task is not self._alone))

    def _resume(self, task: Task[Any, Any], assignment: Assignment | None) -> None:
        self._running[task].resume(assignment, lambda message: self._messages.put((task, message)))

    def _receive(self) -> None:
        try:
            task, message = self._messages.get(timeout=POLL_SECONDS)
        except queue.Empty:
            return
        if isinstance(message, str):
            self._status_of(task)(message)
            return
        if isinstance(message, Stage):
            self._stages[task] = message
        else:
            self._complete(task, message)
        self._assign()

    def _complete(self, task: Task[Any, Any], completion: Completion) -> None:
        process = self._running.pop(task)
        del self._stages[task]
        if completion.death:
            JobProcess.stop([process])
        else:
            self._idle.append(process)
        if task is self._alone:
            self._alone = None
            if not completion.suspected:  # so the others were the cause
                self._jobs = -(-self._jobs // 2)
        elif completion.suspected:
            self._again.append(task)
            return
        task.completion = completion
