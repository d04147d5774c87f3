"""Runs the tree: cohorts split at branches and unite where the paths meet."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING

import numpy as np

from shaderkit.sim import cost
from shaderkit.sim.choices import Doubt, settle
from shaderkit.sim.codegen import compile_code
from shaderkit.sim.cohort import Cohort
from shaderkit.sim.ir import Block, Code, If, Jump, Loop, Node, assigned_in, escapes
from shaderkit.sim.values import Undefined, spread, take

if TYPE_CHECKING:
    from shaderkit.sim.machine import Machine

Runner = Callable[["Machine", Cohort], Cohort | None]
"""Gives the invocations that came out at the end, and did not jump."""


def runner(body: Sequence[Node]) -> Runner:
    parts = [_runner(node) for node in body if not isinstance(node, Code) or node.steps]
    if len(parts) == 1:
        return parts[0]

    def run(machine: Machine, cohort: Cohort) -> Cohort | None:
        for part in parts:
            rest = part(machine, cohort)
            if rest is None:
                return None
            cohort = rest
        return cohort

    return run


def _runner(node: Node) -> Runner:
    if isinstance(node, Code):
        return _code(node)
    if isinstance(node, Jump):
        return _jump(node)
    if isinstance(node, Loop):
        return _loop(node)
    run = _branch(node) if isinstance(node, If) else _block(node)
    return _choice(node, run) if node.is_choice else run


def _choice(node: If | Block, body: Runner) -> Runner:
    chosen = sorted(assigned_in([node]) & node.live)

    def run(machine: Machine, cohort: Cohort) -> Cohort | None:
        rest = body(machine, cohort)
        if rest is not None and node in machine.doubts:
            settle(rest, chosen, machine.doubts.pop(node))
        return rest

    return run


def _code(code: Code) -> Runner:
    function, fixed, each, instructions = None, 0.0, 0.0, code.instructions

    def run(machine: Machine, cohort: Cohort) -> Cohort:
        nonlocal function, fixed, each
        if function is None:  # much of a large shader never runs
            compiled = compile_code(code)
            function, (fixed, each) = compiled.function, cost.of_actions(compiled.actions)
        function(machine.linked, cohort)
        machine.work += fixed + each * cohort.count
        machine.instructions += instructions * cohort.count
        return cohort

    return run


def _branch(node: If) -> Runner:
    key, constant = node.condition.key, node.condition.value
    then, otherwise = (runner(arm) if arm else None for arm in (node.then, node.otherwise))
    both = node.then + node.otherwise
    changed = sorted(assigned_in(both) & node.live)
    one_sided = not (then and otherwise) and not escapes(both)
    fixed, each = cost.of_split(len(changed))
    true, false = np.True_, np.False_

    def run(machine: Machine, cohort: Cohort) -> Cohort | None:
        condition = cohort[key] if key else constant
        if condition is false:
            return otherwise(machine, cohort) if otherwise else cohort
        if condition is not true:
            if type(condition) is Undefined:
                doubt(machine, cohort, condition)
                condition = condition.value
            taken = np.count_nonzero(condition)
            machine.work += cost.TEST
            if not taken:
                return otherwise(machine, cohort) if otherwise else cohort
            if taken < condition.size:
                machine.work += fixed + each * cohort.count
                return split(machine, cohort, condition)
        return then(machine, cohort) if then else cohort

    def doubt(machine: Machine, cohort: Cohort, condition: Undefined) -> None:
        if node.choice is None:
            machine.faults.depends(condition.origins, "decides a branch")
            return
        unsure = cohort.subset(spread(condition.bits, cohort.count).nonzero()[0])
        origins, other_way = take(condition.origins, unsure.pick), None
        if node.choice is node and key:
            unsure[key] = ~take(condition.value, unsure.pick)
            with machine.rehearsal():
                ended = run(machine, unsure)
            assert ended is not None
            other_way = [ended[register] for register in changed]
        machine.doubts[node.choice].append(Doubt(unsure.lanes, origins, other_way))

    def split(machine: Machine, cohort: Cohort, condition: np.ndarray) -> Cohort | None:
        parts = []
        for arm, wanted in ((then, True), (otherwise, False)):
            if arm or not one_sided:
                part = cohort.subset((condition if wanted else ~condition).nonzero()[0])
                if (rest := arm(machine, part) if arm else part) is not None:
                    parts.append(rest)
        if one_sided and parts and parts[0] is part:
            cohort.absorb(part, changed)
            return cohort
        return cohort.rejoin(parts, changed) if parts else None

    return run


def _jump(node: Jump) -> Runner:
    target = node.target

    def run(machine: Machine, cohort: Cohort) -> None:
        if target is not None:
            entered, changed, waiting = machine.waiting[target]
            waiting.append(cohort.moved_under(entered, changed) if len(waiting) > 2 else cohort)

    return run


def _block(block: Block) -> Runner:
    body = runner(block.body)
    changed = sorted(assigned_in(block.body) & block.live)
    fixed, each = cost.of_split(len(changed))

    def run(machine: Machine, cohort: Cohort) -> Cohort | None:
        waiting: list[Cohort] = []
        machine.waiting[block] = cohort, changed, waiting
        if (rest := body(machine, cohort)) is not None:
            waiting.append(rest)
        del machine.waiting[block]
        if len(waiting) < 2:
            return waiting[0] if waiting else None
        machine.work += fixed + each * cohort.count
        return cohort.rejoin(waiting, changed)

    return run


def _loop(loop: Loop) -> Runner:
    body = runner(loop.body)
    carried = sorted(assigned_in(loop.body) & loop.live)

    def run(machine: Machine, entered: Cohort) -> None:
        cohort, trips = entered, 1
        checkpoint = machine.watchdog.first_checkpoint(loop)
        while (rest := body(machine, cohort)) is not None:
            if rest is not cohort:
                cohort = rest.moved_under(entered, carried)
            trips += 1
            machine.work += cost.TRIP
            if machine.work > machine.work_limit:
                raise cost.OutOfWork
            if trips == checkpoint:
                checkpoint = machine.watchdog.inspect(loop, cohort, trips)
        machine.watchdog.ended(loop, trips)

    return run
