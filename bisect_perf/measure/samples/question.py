"""What makes two commands the same question, so that one may resume the other."""

import os
import re
from collections.abc import Mapping
from dataclasses import fields

from bisect_perf.settings import Settings
from bisect_perf.system.cache import digest

# These may differ, so that a run stopped by a limit can go on with a higher one.
_FREE = (
    "max_time",
    "max_runs",
    "thorough",
    "check_latest",
    "undo",
    "profile",
    "cluster",
    "fail_if_slower",
    "test",
    "labels",
)
_UNRELATED = ("script", "stdin", "yes", "output", "json", "verbose", "command_line")
# They tell one terminal, login or CI job from the next. The workload may read any other variable.
_OF_THE_SESSION = re.compile(
    r"_|OLDPWD|PWD|SHLVL|COLUMNS|LINES|DISPLAY|WAYLAND_DISPLAY|XAUTHORITY|WINDOWID|STY|GPG_TTY|SECURITYSESSIONID"
    r"|INVOCATION_ID|JOURNAL_STREAM|SYSTEMD_EXEC_PID|HOSTNAME|GIT_CONFIG_GLOBAL|LaunchInstanceID|PYTEST_CURRENT_TEST|SESSION_MANAGER"
    r"|(PERF_BISECT|SSH|TMUX|TERM|ITERM|KITTY|WEZTERM|ALACRITTY|KONSOLE|GNOME|VSCODE|WT|WSL|ZELLIJ|DBUS|XPC|DIRENV"
    r"|XDG_SESSION|STARSHIP|ATUIN|GITHUB|ACTIONS|RUNNER|CI|SLURM)(_\w*)?"
)


def journal_key(settings: Settings, files: Mapping[str, str], build_key: str, machine: str) -> str:
    """Settings at their defaults are left out, so that a new one orphans no unfinished run."""
    usual = Settings()
    names = [each.name for each in fields(Settings) if each.name not in (*_FREE, *_UNRELATED)]
    given = {
        name: getattr(settings, name) for name in names if getattr(settings, name) != getattr(usual, name)
    }
    return digest(given, settings.directory, files, build_key, machine)


def inherited_variables(salt: int) -> dict[str, str]:
    """A digest of each that runs inherit. The values may be secrets."""
    names = sorted(name for name in os.environ if name.isprintable() and not _OF_THE_SESSION.fullmatch(name))
    return {name: digest(salt, os.environ[name]) for name in names}
