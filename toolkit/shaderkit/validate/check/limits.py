"""The `limit` check, which needs only a plan."""

from shaderkit.files import shown
from shaderkit.model.plan import Plan
from shaderkit.model.result import Finding

MOST_GROUPS = 65_535


def over_limit(plan: Plan) -> Finding | None:
    for step in plan.passes:
        for axis, count in zip("xyz", step.groups, strict=True):
            if count > MOST_GROUPS:
                message = (
                    f"`{step.entry}` is dispatched with {count:,} groups along {axis}, and devices "
                    f"promise only {MOST_GROUPS:,}; spread them over a second axis, or loop"
                )
                return Finding("limit", message, file=shown(step.place.file), line=step.place.line)
    return None
