"""Numba compiler pipelines: for built-in entry points, built-in callees and user code."""

from typing import Any

from numba.core import cgutils, codegen, compiler, ir_utils, lowering, typed_passes
from numba.core.compiler_machinery import register_pass
from numba.core.dispatcher import Dispatcher
from numba.core.typing import templates

from plumeswarm.jit.dependencies import compute_fingerprint, is_user_code, walk_dependencies

ITERATIONS_PER_POLL = 2**14
"""Loop iterations, in one call of a user's function, between two checks for Ctrl-C."""


class Pipeline(compiler.Compiler):
    """Names symbols by content. Numba's counters repeat between processes that share the cache."""

    def define_pipelines(self) -> Any:
        identity = self.state.func_id
        identity.unique_id = compute_fingerprint((identity.func, tuple(self.state.args)))[:16]
        return super().define_pipelines()


class IrLibrary(codegen.JITCodeLibrary):
    """Unoptimised LLVM IR. The caller that links it optimises it."""

    def _optimize_final_module(self) -> None:
        """Skip the optimisation."""

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


class CalleePipeline(Pipeline):
    """Stops at LLVM IR, without emitting machine code."""

    def define_pipelines(self) -> Any:
        state = self.state
        state.flags.no_compile = True
        state.library = IrLibrary(state.targetctx.codegen(), state.func_id.func_qualname)
        return super().define_pipelines()


def poll_signals() -> None:
    """Do nothing. Entering a Python function runs pending signal handlers, which may raise."""


class _PollingLower(lowering.Lower):
    """Counts iterations at each loop header, and calls `poll_signals` periodically."""

    def pre_lower(self) -> None:
        super().pre_lower()
        loops = ir_utils.compute_cfg_from_blocks(self.blocks).loops()
        self._loop_headers = [self.blocks[label] for label in loops]
        self._counter = cgutils.alloca_once_value(self.builder, cgutils.intp_t(0))

    def pre_block(self, block: Any) -> None:
        super().pre_block(block)
        if block not in self._loop_headers:
            return
        builder = self.builder
        count = builder.add(builder.load(self._counter), cgutils.intp_t(1))
        builder.store(count, self._counter)
        is_due = cgutils.is_null(builder, builder.urem(count, cgutils.intp_t(ITERATIONS_PER_POLL)))
        with cgutils.if_unlikely(builder, is_due):
            api = self.context.get_python_api(builder)
            gil_state = api.gil_ensure()
            function = api.unserialize(api.serialize_object(poll_signals))
            result = api.call_function_objargs(function, ())
            api.decref(function)
            api.decref(result)  # accepts NULL
            api.gil_release(gil_state)
            with cgutils.if_unlikely(builder, cgutils.is_null(builder, result)):
                self.call_conv.return_exc(builder)


@register_pass(mutates_CFG=True, analysis_only=False)
class _PollingLowering(typed_passes.NativeLowering):
    _name = "plumeswarm_polling_lowering"
    lowering_class = _PollingLower


class UserPipeline(Pipeline):
    """Makes loops interruptible, and applies the same checks to the helpers that are called."""

    def define_pipelines(self) -> Any:
        _instrument_helpers(self.state.func_id.func)
        (manager,) = super().define_pipelines()
        manager.passes = [
            (_PollingLowering if stage is typed_passes.NativeLowering else stage, description)
            for stage, description in manager.passes
        ]
        return [manager]


def _instrument_helpers(function: Any) -> None:
    """Give bounds checks and `UserPipeline` to the user's `njit` and `overload` helpers."""
    dependencies = list(walk_dependencies(function, (), set()))
    for helper in dependencies:
        if isinstance(helper, Dispatcher) and is_user_code(helper.py_func):
            helper.targetoptions["boundscheck"] = True
            if helper._compiler.pipeline_class is compiler.Compiler:
                helper._compiler.pipeline_class = UserPipeline
    for template in templates.builtin_registry.functions:
        is_overload = hasattr(template, "_jit_options") and is_user_code(template.key)
        if is_overload and any(helper is template.key for helper in dependencies):
            template._jit_options |= {"boundscheck": True, "pipeline_class": UserPipeline}
