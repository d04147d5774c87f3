"""Runs the tree: the active lanes split at branches and unite where the paths meet."""

from collections.abc import Callable, Sequence
from functools import partial

import numpy as np

from shaderkit.sim.exec.codegen import CompiledBlock, constant_value
from shaderkit.sim.exec.lanes import ActiveLanes
from shaderkit.sim.exec.machine import Machine
from shaderkit.sim.exec.stepping import run_steps
from shaderkit.sim.exec.values import Undefined
from shaderkit.sim.ir.nodes import (
    BasicBlock,
    If,
    Jump,
    LabeledBlock,
    Loop,
    Node,
    assigned_in,
    escapes,
)

Runner = Callable[[Machine, ActiveLanes], ActiveLanes | None]
"""Gives the invocations that came out at the end, and did not jump."""


def runner(body: Sequence[Node]) -> Runner:
    parts = [_runner(node) for node in body if not (isinstance(node, BasicBlock) and node.is_empty)]
    if len(parts) == 1:
        return parts[0]

    def run(machine: Machine, active: ActiveLanes) -> ActiveLanes | None:
        for part in parts:
            rest = part(machine, active)
            if rest is None:
                return None
            active = rest
        return active

    return run


def _runner(node: Node) -> Runner:
    if isinstance(node, BasicBlock):
        return _basic_block(node)
    if isinstance(node, Jump):
        return _jump(node)
    if isinstance(node, Loop):
        return _loop(node)
    run = _branch(node) if isinstance(node, If) else _labeled_block(node)
    return _selection(node, run) if node.is_selection else run


def _selection(node: If | LabeledBlock, body: Runner) -> Runner:
    selected = sorted(assigned_in([node]) & node.live)

    def run(machine: Machine, active: ActiveLanes) -> ActiveLanes | None:
        rest = body(machine, active)
        if rest is not None:
            for notify in machine.events.selected:
                notify(node, rest, selected)
        return rest

    return run


def _basic_block(block: BasicBlock) -> Runner:
    compiled = None

    def run(machine: Machine, active: ActiveLanes) -> ActiveLanes:
        nonlocal compiled
        if compiled is None:  # much of a large shader never runs
            compiled = CompiledBlock(block)
        if machine.events.step_ran or block in machine.edited:
            run_steps(machine.edited.get(block, block.steps), machine, active)
        else:
            compiled[machine.freedoms](machine.handlers, active)
        for notify in machine.events.block_ran:
            notify(compiled, active)
        return active

    return run


def _branch(node: If) -> Runner:
    key, constant = node.condition.key, constant_value(node.condition)
    then, otherwise = (runner(arm) if arm else None for arm in (node.then, node.otherwise))
    both = node.then + node.otherwise
    changed = sorted(assigned_in(both) & node.live)
    one_sided = not (then and otherwise) and not escapes(both)
    true, false = np.True_, np.False_

    def run(machine: Machine, active: ActiveLanes) -> ActiveLanes | None:
        condition = active[key] if key else constant
        for observer in machine.events.branched:
            observer(node, active, condition)
        if condition is false:
            return otherwise(machine, active) if otherwise else active
        if condition is not true:
            if type(condition) is Undefined:
                for subscriber in machine.events.undefined_branch:
                    subscriber(node, active, condition, partial(run, machine))
                condition = condition.value
            taken = np.count_nonzero(condition)
            for notify in machine.events.varying_branch:
                notify()
            if not taken:
                return otherwise(machine, active) if otherwise else active
            if taken < condition.size:
                return split(machine, active, condition)
        return then(machine, active) if then else active

    def split(machine: Machine, active: ActiveLanes, condition: np.ndarray) -> ActiveLanes | None:
        for notify in machine.events.diverged:
            notify(active, len(changed))
        parts = []
        for arm, wanted in ((then, True), (otherwise, False)):
            if arm or not one_sided:
                part = active.subset((condition if wanted else ~condition).nonzero()[0])
                if (rest := arm(machine, part) if arm else part) is not None:
                    parts.append(rest)
        if one_sided and parts and parts[0] is part:
            active.absorb(part, changed)
            return active
        return active.rejoin(parts, changed) if parts else None

    return run


def _jump(node: Jump) -> Runner:
    target = node.target

    def run(machine: Machine, active: ActiveLanes) -> None:
        if target is not None:
            entered, changed, waiting = machine.waiting[target]
            waiting.append(active.moved_under(entered, changed) if len(waiting) > 2 else active)

    return run


def _labeled_block(block: LabeledBlock) -> Runner:
    body = runner(block.body)
    changed = sorted(assigned_in(block.body) & block.live)

    def run(machine: Machine, active: ActiveLanes) -> ActiveLanes | None:
        waiting: list[ActiveLanes] = []
        machine.waiting[block] = active, changed, waiting
        if (rest := body(machine, active)) is not None:
            waiting.append(rest)
        del machine.waiting[block]
        if len(waiting) < 2:
            return waiting[0] if waiting else None
        for notify in machine.events.diverged:
            notify(active, len(changed))
        return active.rejoin(waiting, changed)

    return run


def _loop(loop: Loop) -> Runner:
    body = runner(loop.body)
    carried = sorted(assigned_in(loop.body) & loop.live)

    def run(machine: Machine, entered: ActiveLanes) -> None:
        active, trips = entered, 1
        while (rest := body(machine, active)) is not None:
            if rest is not active:
                active = rest.moved_under(entered, carried)
            trips += 1
            for notify in machine.events.next_trip:
                notify(loop, active, trips)
        for subscriber in machine.events.loop_ended:
            subscriber(loop, trips)

    return run
