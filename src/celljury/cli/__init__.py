"""The command line: parse, call the workflow, show the result."""

from __future__ import annotations

import errno
import io
import sys
from collections.abc import Callable, Sequence

from cyclopts import App, CycloptsError, Parameter

from celljury.cli import files, library, steps, study
from celljury.cli.show import BAD_INPUT, complain
from celljury.core.errors import InputError, problem_of
from celljury.core.version import __version__

_INTERRUPTED = 130
_USERS_TO_MEND = {errno.ENOSPC, errno.EACCES, errno.EROFS, errno.ENAMETOOLONG, errno.EFBIG, errno.EDQUOT}

_GROUPS: dict[str, Sequence[Callable[..., object]]] = {
    "A whole study": study.COMMANDS,
    "Single steps": steps.COMMANDS,
    "Models and data": library.COMMANDS,
    "Tools": files.COMMANDS,
}

app = App(
    name="celljury",
    help="Cell counts you can defend: several raters, a consensus, a validated ensemble, statistics.",
    version=__version__,
    help_format="plaintext",
    default_parameter=Parameter(negative=()),
    result_action="return_value",
)
for _group, _commands in _GROUPS.items():
    for _rank, _command in enumerate(_commands):
        if isinstance(_command, App):
            _command.group, _command.sort_key = _group, _rank
            app.command(_command)
        else:
            app.command(_command, group=_group, sort_key=_rank)


def main(arguments: Sequence[str] | None = None) -> int:
    """Run a command and return its exit status. Only faults of celljury's own give a traceback."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="replace")
    try:
        command, bound, _ = app.parse_args(arguments, exit_on_error=False, print_error=True)
        return command(*bound.args, **bound.kwargs) or 0
    except CycloptsError:
        return BAD_INPUT
    except InputError as error:
        complain(error.problems)
        return BAD_INPUT
    except KeyboardInterrupt:
        complain(["Stopped. Run the same command again to go on."])
        return _INTERRUPTED
    except OSError as error:
        if error.errno not in _USERS_TO_MEND:
            raise
        complain([problem_of(error)])
        return BAD_INPUT
