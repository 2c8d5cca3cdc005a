"""What to build, and which settings change the wheel."""

import os
import re
from dataclasses import dataclass, field

from bisect_perf.settings import BuildOptions
from bisect_perf.system.cache import digest

# These change how long a build takes, not what comes out.
_SPEED_ONLY = re.compile(
    r"CMAKE_BUILD_PARALLEL_LEVEL|MAX_JOBS|MAKEFLAGS|MFLAGS|NINJAFLAGS|CARGO_BUILD_JOBS|NPY_NUM_BUILD_JOBS"
    r"|CMAKE_\w+_LAUNCHER|RUSTC_WRAPPER|S?CCACHE_\w+"
)
_CHANGES_OUTPUT = re.compile(
    r"CC|CXX|FC|LD|AR|CPP|LDSHARED|LDCXXSHARED|\w*FLAGS|DEBUG|REL_WITH_DEB_INFO|BLAS|LAPACK"
    r"|CPATH|(C|CPLUS)_INCLUDE_PATH|LIBRARY_PATH|PKG_CONFIG_PATH|SDKROOT|DEVELOPER_DIR|MACOSX_DEPLOYMENT_TARGET"
    r"|CUDA(_HOME|_PATH|CXX|ARCHS)|\w+_ARCH_LIST|RUSTUP_TOOLCHAIN|FORCE_CMAKE|CIBUILDWHEEL"
    r"|(CMAKE|SKBUILD|MESON|MATURIN|CYTHON|CARGO_PROFILE|SETUPTOOLS|HATCH_BUILD|USE|WITH)_\w+"
    r"|BUILD_(TYPE|TESTS?|SHARED_LIBS)|\w+_(EXTENSIONS?|MYPYC|CYTHON|SPEEDUPS|PURE_PYTHON)|PURE_PYTHON"
)


@dataclass(frozen=True)
class Commit:
    hash: str
    submodule_at: tuple[str, str] | None = None  # a submodule's path, and the commit that it is moved to
    clean: bool = False  # built here and from nothing: never incremental, never downloaded
    # Of one that only the tool's clone has: the commit that it was made from, and the patch.
    patched: tuple[str, str] | None = field(default=None, repr=False, compare=False)

    @property
    def innermost(self) -> str:
        return self.submodule_at[1] if self.submodule_at else self.hash

    @property
    def name(self) -> str:
        """Of its entry in the cache."""
        return f"{self.hash}-{digest(self.submodule_at)}" if self.submodule_at else self.hash

    @property
    def label(self) -> str:
        return self.innermost[:8]


def recipe_key(options: BuildOptions) -> str:
    """Equal for two sets of options that give the same wheels, inherited variables included."""
    inherited = {name: value for name, value in os.environ.items() if _CHANGES_OUTPUT.fullmatch(name)}
    given = {**inherited, **options.variables}
    variables = {name: value for name, value in given.items() if not _SPEED_ONLY.fullmatch(name)}
    rest = options.config_settings, options.patches, options.command, options.wheel_url, options.subdirectory
    return digest(variables, *rest)
