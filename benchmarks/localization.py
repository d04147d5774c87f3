"""How often a trace finds a planted fault: `python benchmarks/localization.py MUTANTS.jsonl`.

The file is what `killed_mutants.py` prints. Each mutant's outcome goes to stderr, as JSON.
"""

import json
import sys
from pathlib import Path
from typing import Any

import numpy as np
import psutil
from killed_mutants import ROOT, mutant_runner, planned_cases, run_case, variants

from shaderkit.backends.pool import Pool
from shaderkit.files import shown
from shaderkit.mutate.operators import Site
from shaderkit.run.runner import BackendRunner
from shaderkit.spec.kernel import Variant
from shaderkit.validate.cases import replay
from shaderkit.validate.check.execution import check_plan
from shaderkit.validate.oracle.expected import Oracle
from shaderkit.validate.oracle.mismatches import against
from shaderkit.validate.search.budget import CaseSize
from shaderkit.validate.search.results import QUICK_BYTES
from shaderkit.validate.trace.explaining import explanation_of
from shaderkit.validate.trace.locating import located
from shaderkit.validate.trace.repairs import Oracles

WORK_LIMIT = 3.0


def cpu_seconds() -> float:
    """Of this process and its workers."""
    processes = psutil.Process(), *psutil.Process().children()
    return sum(sum(each.cpu_times()[:2]) for each in processes)


def larger_case(variant: Variant, runner: BackendRunner, seed: int) -> Oracle | None:
    """As `validate` takes one of the cases that it ran, to confirm an edit on."""
    plans = (each.plan for each in planned_cases(variant.kernel.name, seed))
    sizes = {CaseSize.of(plan).bytes: plan for plan in plans if runner.is_compiled_for(plan)}
    size = max((each for each in sizes if each <= QUICK_BYTES), default=None)
    return Oracle(sizes[size]) if size else None


def traced(mutant: dict[str, Any], variant: Variant, pool: Pool, tell: bool) -> dict[str, Any]:
    site = Site(**mutant["site"] | {"file": str(ROOT / mutant["site"]["file"])})
    case = replay.decode(mutant["token"]).case_for(variant)
    runner, named = (mutant_runner(variant, site, mutant["entries"], pool) for _ in range(2))
    named.keeps_names = True
    oracle = Oracle(run_case(runner, variant, case, pool, WORK_LIMIT).plan)
    larger = larger_case(variant, runner, mutant["seed"])
    start = cpu_seconds()  # `validate` too runs the case once more, with its reference
    run = check_plan(runner, oracle.plan, pool, against(oracle), case.behaviour)
    (_, identity), finding = next(iter(run.failures.items()))
    wrong = run.readback.wrong_elements[identity]
    finding = located(finding, run.readback, wrong, Oracles(oracle, larger))
    seconds, place = cpu_seconds() - start, (shown(site.file), site.line)
    suspects = [(each.file, each.line) for each in finding.suspects]
    facts = {
        "mutants": True,
        "is the finding's line": place == (finding.file, finding.line),
        "is a suspect": place in suspects,
        "is the first suspect": place in suspects[:1],
        "suspects, all wrong": bool(suspects) and place not in suspects,
        "no suspects": not suspects,
        "said to be arithmetic": "indexing is right" in finding.message,
    }
    if tell:
        run = check_plan(named, oracle.plan, pool, against(oracle), case.behaviour)
        story = explanation_of(run.readback, oracle, None, (), False).story
        facts["is in the story"] = place in [(each.file, each.line) for each in story]
    whys = [each.why for each in finding.suspects]
    return mutant | {"facts": facts, "seconds": seconds, "message": finding.message, "whys": whys}


def summarize(outcomes: list[dict[str, Any]]) -> None:
    print(f"{'':24}{'in an index':>12}{'all':>6}")
    for fact in outcomes[0]["facts"]:
        holds = [each["in_an_index"] for each in outcomes if each["facts"][fact]]
        print(f"{fact:24}{sum(holds):12}{len(holds):6}")
    times = np.percentile([each["seconds"] for each in outcomes], [50, 90, 100])
    print("CPU seconds: median {:.2f}, nine in ten {:.2f}, most {:.2f}".format(*times))


if __name__ == "__main__":
    by_name, outcomes = variants(), []
    with Pool() as pool:
        for mutant in map(json.loads, Path(sys.argv[1]).read_text().splitlines()):
            outcomes.append(traced(mutant, by_name[mutant["kernel"]], pool, tell=True))
            print(json.dumps(outcomes[-1]), file=sys.stderr, flush=True)
    summarize(outcomes)
