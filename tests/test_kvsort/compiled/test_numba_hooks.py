"""The internals of Numba that `kvsort/_jit` relies on. A failure names the one that changed."""

import inspect
import operator
import pickle
import pkgutil

import numba
import pytest
from numba.core import compiler, environment
from numba.core.registry import cpu_target

# Each with the start of its parameters, if it is called or overridden.
HOOKS = {
    "numba.core.base:BaseContext.add_linking_libs": "self libs",
    "numba.core.base:BaseContext.call_internal": "self builder fndesc sig args",
    "numba.core.base:BaseContext.declare_env_global": "self module envname",
    "numba.core.callconv:CPUCallConv.get_function_type": "self restype argtypes",
    "numba.core.callwrapper:PyCallWrapper": "context module func fndesc env call_helper "
    "release_gil",
    "numba.core.codegen:CPUCodegen.magic_tuple": "self",
    "numba.core.codegen:JITCodeLibrary._finalize_final_module": "self",
    "numba.core.codegen:JITCodeLibrary._optimize_final_module": "self",
    "numba.core.codegen:JITCodeLibrary._optimize_functions": "self ll_module",
    "numba.core.codegen:JITCodeLibrary.enable_object_caching": "self",
    "numba.core.codegen:JITCodeLibrary.get_defined_functions": "self",
    "numba.core.compiler:CompileResult._rebuild": "target_context libdata",
    "numba.core.compiler:CompileResult._reduce": "self",
    "numba.core.compiler:Compiler.define_pipelines": "self",
    "numba.core.compiler:compile_extra": "typingctx targetctx func args return_type flags locals "
    "library pipeline_class",
    "numba.core.compiler_lock:global_compiler_lock._lock._is_owned": None,
    "numba.core.config:OPT.is_opt_max": None,
    "numba.core.cpu:CPUContext.create_cpython_wrapper": "self library fndesc env call_helper "
    "release_gil",
    "numba.core.cpu:CPUContext.get_python_api": "self builder",
    "numba.core.cpu:CPUContext.init": "self",
    "numba.core.cpu:CPUContext.load_additional_registries": "self",
    "numba.core.cpu:CPUContext.post_lowering": "self mod library",
    "numba.core.environment:Environment._memo": None,
    "numba.core.pythonapi:PythonAPI.numba_array_adaptor": "self ary ptr",
    "numba.core.pythonapi:PythonAPI.restore_thread": "self thread_state",
    "numba.core.pythonapi:PythonAPI.save_thread": "self",
    "numba.core.pythonapi:PythonAPI.to_native_value": "self typ obj",
    "numba.core.runtime:rtsys.initialize": "ctx",
    "numba.core.runtime.context:NRTContext.meminfo_alloc_aligned": "self builder size align",
    "numba.core.serialize:dumps": "obj",
    "numba.core.typing:BaseContext.refresh": "self",
    "numba.core.typing:BaseContext.resolve_function_type": "self func args kws",
    "numba.core.typing.templates:RegistryLoader.new_registrations": "self name",
    "numba.core.typing.templates:_IntrinsicTemplate": None,
    "numba.core.typing.templates:_OverloadAttributeTemplate": None,
    "numba.core.typing.templates:_OverloadFunctionTemplate": None,
    "numba.core.typing.templates:builtin_registry": None,
    "numba.core.typing.templates:infer_global": None,
    "numba.cpython.unsafe.tuple:tuple_setitem": None,
    "numba.misc.appdirs:user_cache_dir": "appname appauthor",
    "numba.np.arrayobj:populate_array": "array data shape strides itemsize meminfo",
    "numba.np.numpy_support:as_dtype": "nbtype",
}


@pytest.mark.parametrize("hook", HOOKS)
def test_a_hook_is_there_with_its_parameters(hook):
    found = pkgutil.resolve_name(hook)
    if wanted := (HOOKS[hook] or "").split():
        assert list(inspect.signature(found).parameters)[: len(wanted)] == wanted, hook


@pytest.mark.parametrize("hook", ["_engine._ee.add_object_file", "_data_layout", "_tm"])
def test_a_hook_of_the_code_generator_is_there(hook):
    assert operator.attrgetter(hook)(cpu_target.target_context.codegen())


@pytest.fixture(scope="module")
def reduced():
    function = numba.njit("int64(int64)")(lambda number: number + 1)
    return compiler.CompileResult._reduce(*function.overloads.values())


def test_compile_result_reduce_begins_with_the_object_file(reduced):
    _, kind, (machine_code, _) = reduced[0]
    assert (kind, type(machine_code)) == ("object", bytes)


def test_compile_result_reduce_has_the_annotated_source_seventh():
    parameters = list(inspect.signature(compiler.CompileResult._rebuild).parameters)[1:]
    assert parameters[6] == "typeann"


def test_environments_are_found_by_their_symbols_and_pickled_with_their_constants(reduced):
    assert '"_ZN08NumbaEnv"' in inspect.getsource(compiler.CompileResult)
    assert isinstance(reduced[-1][0], environment.Environment)
    held = environment.Environment(vars(operator))
    held.env_name = "held"
    held.consts.append("a constant")
    assert pickle.loads(pickle.dumps(held)).consts == ["a constant"]
