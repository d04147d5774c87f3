"""The passes of each target, in order."""

from dataclasses import replace
from functools import partial

from shaderkit.compile.context import LoweringContext
from shaderkit.compile.lower import (
    arithmetic,
    atomics,
    barriers,
    bfloat,
    bindings,
    buffer_arrays,
    builtins,
    calls,
    constant_errors,
    control,
    features,
    hlsl_gaps,
    integers,
    naga_output,
    names,
    nvidia,
    portable,
    specialization,
    stripping,
    subgroups,
    switches,
    uniformity,
    variables,
    words,
    zeroing,
)
from shaderkit.compile.lower.manager import LoweringPass, PassCondition, of_editor, of_rules
from shaderkit.model.artifact import Feature, Target

_housekeeping = partial(LoweringPass, is_rewrite=False)


def _only(condition: PassCondition, *passes: LoweringPass) -> list[LoweringPass]:
    return [replace(step, condition=condition) for step in passes]


def _is_wgsl(context: LoweringContext) -> bool:
    return context.program.wgsl is not None


def _is_spirv(context: LoweringContext) -> bool:
    return context.program.staged.language == "spirv"


def _defines_negative_remainders(context: LoweringContext) -> bool:
    """Slang does, but writes `OpSRem`, which NVIDIA's driver takes as unsigned."""
    return context.program.staged.language in ("slang", "hlsl")


def _lacks_bfloat16(context: LoweringContext) -> bool:
    """The simulator reads bfloat16 itself."""
    target = context.request.target
    return target != "sim" and (target != "spirv" or context.request.device is not None)


def _lacks(*wanted: Feature) -> PassCondition:
    return lambda context: context.lacking.intersection(wanted)


_PRUNE = _housekeeping("prune", LoweringContext.prune)
_PRUNE_CODE = _housekeeping("prune", partial(LoweringContext.prune, keep_unused=True))
_WRAP_SHIFTS = of_rules("wrap-shift-counts", naga_output.wrap_shift_counts, condition=_is_wgsl)
_BOUNDS = of_rules("reversed-bounds", arithmetic.reversed_bounds, condition=_is_wgsl)
_ZERO = of_editor("zero-workgroup-memory", zeroing.zero_in_parallel)
_WORKGROUP_LAYOUTS = of_editor("strip-workgroup-layouts", naga_output.strip_workgroup_layouts)
_SET_DEFAULTS = of_editor(
    "set-defaults", specialization.set_defaults, lambda context: context.request.as_defaults
)
_INTEGER_DOT = of_rules("integer-dot", arithmetic.integer_dot)
_REMAINDER = of_rules("signed-remainder", arithmetic.remainder)
_INLINE_BUFFER_POINTERS = LoweringPass("inline-buffer-pointers", calls.expose_buffers)
_STORAGE_CLASS = of_editor("storage-class", bindings.use_storage_class)
_SPLIT_ARRAYS = LoweringPass("split-buffer-arrays", buffer_arrays.split)
_CHECK_HALVES = _housekeeping("check-f16", features.check_half_arithmetic)
_WIDEN = [
    of_rules("split-bitcasts", integers.split_bitcast),
    of_rules("match-signedness", integers.match_signedness),
    _PRUNE,
    LoweringPass("widen-narrow-types", portable.widen),
]
_DESCRIPTORS = LoweringPass("assign-descriptors", bindings.assign_descriptors)
_TIDY_NAMES = _housekeeping("tidy-names", names.tidy)

PREPARATION = [
    *_only(
        _is_wgsl,
        of_editor("strip-loop-bounds", naga_output.strip_loop_bounds),
        of_editor("strip-serial-zeroing", naga_output.strip_serial_zeroing),
        of_editor("copy-tables-once", naga_output.copy_tables_once),
        of_editor("share-builtins", naga_output.share_builtins),
        of_editor("coherent-buffers", naga_output.make_buffers_coherent),
        of_rules("order-subgroup-barriers", naga_output.order_subgroup_barriers),
        _PRUNE_CODE,
    ),
    of_editor("bfloat16", bfloat.lower, _lacks_bfloat16),
]
"""For every target, and also where the author's text is what gets emitted."""


def _portable(*, overrides: bool = False, fences: bool = False) -> list[LoweringPass]:
    """From any compute module to one that naga reads faithfully.

    With `overrides`, constants stay settable where they can. `fences`: the target has them.
    """
    return [
        _housekeeping("check-translatable", features.check_translatable),
        _SET_DEFAULTS,
        _ZERO,
        LoweringPass("fix-constants", partial(specialization.settle, overrides=overrides)),
        of_rules("strip-hints", stripping.hints),
        _PRUNE,
        LoweringPass("inline-shared-pointers", calls.expose_shared_memory),
        _STORAGE_CLASS,
        *([] if fences else [of_editor("absorb-fences", barriers.absorb_fences)]),
        _SPLIT_ARRAYS,
        _PRUNE,
        _CHECK_HALVES,
        of_editor("workgroup-words", lambda e: words.redeclare_shared(e, atomics.needing_words(e))),
        LoweringPass("buffer-words", partial(portable.lay_out_buffers, natural=True)),
        of_rules("split-copies", calls.split_copy),
        of_rules("normalize-barriers", barriers.normalize),
        of_rules("subgroup-operations", *subgroups.RULES),
        _INTEGER_DOT,
        of_rules("extended-arithmetic", arithmetic.extended),
        _REMAINDER,
        of_rules("ordered-inequality", arithmetic.ordered_inequality, condition=_is_spirv),
        of_rules("float-classification", arithmetic.classification),
        of_rules("float-parts", arithmetic.float_parts),
        of_rules("scalar-geometry", arithmetic.scalar_geometry),
        of_rules("composites", arithmetic.composites),
        *_WIDEN,
        _housekeeping("strip-declarations", partial(stripping.declarations, fences=fences)),
        of_editor("resolve-flat-axes", builtins.resolve_flat_axes),
        of_editor("flatten-workgroup", builtins.flatten_workgroup),
        _PRUNE,
        _housekeeping("strip-layouts", lambda context: stripping.unused_layouts(context.editor)),
        _TIDY_NAMES,
    ]


def _control_flow(*own: LoweringPass) -> list[LoweringPass]:
    """After whatever runs spirv-opt, which would bring back what these take out."""
    return [
        of_editor("zero-undefined-values", stripping.undefined_values),
        of_editor("replace-phis", variables.replace_phis),
        of_editor("localize-pointers", variables.localize_pointers),
        *own,
        of_editor("shield-constants", constant_errors.shield),
        of_editor("return-from-dead-ends", control.return_from_dead_ends),
        _PRUNE,
    ]


_UNIFORMITY = LoweringPass("uniform-barriers", uniformity.settle)
_SWITCHES = [
    of_editor("separate-cases", switches.separate_cases),
    of_editor("flatten-plain-switches", switches.flatten_plain),
    of_editor("remove-fallthrough", switches.remove_fallthrough),
    of_editor("close-cases", switches.close_cases),
    of_editor("break-out-of-switches", switches.break_in_two_steps),
]
_LOOP_STEPS = of_editor("detach-loop-steps", control.detach_loop_steps)
_NATIVE = [_BOUNDS, *_portable(), _UNIFORMITY, *_control_flow(*_SWITCHES, _LOOP_STEPS)]
_KEEP_CONSTANTS = [_housekeeping("keep-constants", specialization.keep_all), _SET_DEFAULTS]

PIPELINES: dict[Target, list[LoweringPass]] = {
    "sim": [
        *_KEEP_CONSTANTS,
        *_only(_is_wgsl, _WORKGROUP_LAYOUTS, _PRUNE_CODE),
        *_only(bindings.has_buffer_blocks, _INLINE_BUFFER_POINTERS),
        LoweringPass("storage-class", bindings.modernize, bindings.has_buffer_blocks),
        _DESCRIPTORS,
    ],
    "spirv": [
        *_KEEP_CONSTANTS,
        *_only(_is_wgsl, _WRAP_SHIFTS, _BOUNDS, _ZERO, _WORKGROUP_LAYOUTS, _PRUNE_CODE),
        *_only(_defines_negative_remainders, _REMAINDER, _PRUNE_CODE),
        of_rules("negative-pointer-offsets", nvidia.add_to_addresses),
        _housekeeping("drop-unused-storage", features.drop_unused_storage),
        _housekeeping("find-lacking-features", features.find_lacking),
        *_only(_lacks(*features.LOWERED), _PRUNE),
        *_only(_lacks("integer-dot"), _INTEGER_DOT),
        *_only(
            _lacks("buffer-arrays", *features.NARROW),
            *(_INLINE_BUFFER_POINTERS, _STORAGE_CLASS, _SPLIT_ARRAYS, _PRUNE),
        ),
        *_only(
            _lacks(*features.NARROW),
            LoweringPass("fix-constants", partial(specialization.settle, overrides=False)),
            _CHECK_HALVES,
            LoweringPass("buffer-words", partial(portable.lay_out_buffers, natural=False)),
            *_WIDEN,
        ),
        *_only(
            _lacks(*features.LOWERED),
            _PRUNE,
            _housekeeping("drop-capabilities", features.drop_lowered),
        ),
        _DESCRIPTORS,
    ],
    "wgsl": [
        *_portable(overrides=True),
        _UNIFORMITY,
        *_control_flow(
            of_editor("offer-loop-exits", control.offer_exits),
            of_editor("reconverge-after-continue", control.reconverge_after_continue),
            *_SWITCHES,
        ),
        _DESCRIPTORS,
    ],
    "wgsl-naga": [
        _WRAP_SHIFTS,
        *_portable(overrides=True),
        _UNIFORMITY,
        *_control_flow(*_SWITCHES),
        _DESCRIPTORS,
    ],
    "glsl": [
        _WRAP_SHIFTS,
        _BOUNDS,
        of_rules("atomic-subtraction", atomics.subtraction),
        *_portable(fences=True),
        of_rules("matrix-component-stores", nvidia.store_to_each_column),
        *_control_flow(
            *_SWITCHES,
            of_editor("continue-out-of-switches", switches.continue_in_two_steps),
            _LOOP_STEPS,
        ),
        LoweringPass("assign-indices", partial(bindings.assign_indices, apart=True)),
    ],
    "msl": [
        _WRAP_SHIFTS,
        *_NATIVE,
        LoweringPass("assign-indices", partial(bindings.assign_indices, apart=False)),
    ],
    "hlsl": [
        _WRAP_SHIFTS,  # DXC wraps them itself, but Slang does not
        *_NATIVE,
        of_rules("hlsl-functions", hlsl_gaps.functions),
        of_editor("matrices-as-columns", hlsl_gaps.matrices_as_columns),
        _PRUNE,
        LoweringPass("pass-workgroup-count", builtins.pass_workgroup_count),
        _DESCRIPTORS,
    ],
}
"""Each is read when it runs, so a test may add a pass. Kept source text goes through none."""
