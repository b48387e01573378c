"""The entry point. It imports a verb's module only once it is needed, so `--help` answers at once."""

import argparse
import os
import select
import sys
from collections.abc import Sequence
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from typing import NoReturn

from inherited_learned import __version__
from inherited_learned.errors import InputError, UserCodeError, describe, suggest

VERBS = ("demo", "status", "summary", "tables", "ui", "data", "audit", "latents")
HELP = """\
Tell what a recurrent network learned from what it inherited from its inputs.

Run or sweep (overrides and flags in any order):
  inherited-learned env=radial encoding=random -m seed=0,1,2,3,4
  inherited-learned sweeps=tree launcher=slurm

{groups}

  seed=0  target=state_policy|actions|irl  train.epochs=200  architecture.hidden_size=128
  env.data=real|simulated|FILE.csv  device=auto  output_dir=outputs  force=false
  env=graph env.edges=EDGES.csv env.data=WALKS.csv
  env=choices env.data=fitzgerald2017|dezfouli2019
  env=choices env.data=TRIALS.csv env.participant=COLUMN env.choice=COLUMN env.reward=COLUMN

  -m, --multirun      sweep over comma-separated values
  --dry-run           list what would run and what is done
  --config-dir DIR    add your own environments, architectures, other options and sweeps
  --cfg job|hydra|all print every key with its value, and stop; with --resolve and --package KEY as in Hydra
  --info [TOPIC]      how Hydra puts the config together: config, defaults, defaults-tree, plugins or searchpath
  -sc install=bash    for Tab completion: eval "$(inherited-learned -sc install=bash)"
  --version

Other verbs:
  demo [out=demo.html]              train and audit a small network on a simulated task, in under a minute
  status [output_dir=DIR]           list the runs, and publish what MLflow lacks
  summary [output_dir=DIR] [out=DIR] [metrics=A,B*] [analyses=all] [KEY=VALUE ...]
                                    what a sweep showed: means, contrasts, verdicts and figures, in DIR/summary
  tables [output_dir=DIR]           write both papers' tables and figures to DIR/paper
  summary|tables shared=true        with the runs that other folders have published to a shared MLflow store
  tables runs=published|FILE.csv    the same from stored results; add +local to join your runs to them
  ui [output_dir=DIR] [port=5000]   open MLflow on this machine
  data                              fetch and check the real mice and people
  latents RUN [out=latents.tsv]     a choice task's trials, with the network's latents
  latents RUN table=embeddings [against=COLUMN]
                                    each participant's embedding, and a figure
  latents RUNS table=matches        which latents recur across seeds or folds
  audit RUN [out=audit.html]        learned or inherited? for a stored run
  audit FILE.npz [labels=A,B] [kinds=A:angle] [out=audit.html,audit.csv]
                                    the same for your own trained and untrained states

Repeating a command skips finished runs and resumes the others."""


class _Parser(argparse.ArgumentParser):
    def error(self, message: str) -> NoReturn:
        raise InputError(f"{message[0].upper()}{message[1:]}. See --help.")


def main(argv: Sequence[str] | None = None) -> int:
    """Returns 0 on success, 1 if a run or the system failed, 2 for bad input and 130 after Ctrl-C."""
    try:
        code = _dispatch(sys.argv[1:] if argv is None else argv)
        sys.stdout.flush()
        return code
    except (InputError, OSError, UserCodeError) as error:
        if isinstance(error, BrokenPipeError) and _reader_has_left():
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # Python flushes once more as it exits
            return 1
        print(f"error: {describe(error)}", file=sys.stderr)
        return 2 if isinstance(error, InputError) else 1
    except ModuleNotFoundError as error:
        fix = "Run `make install` and `source .venv/bin/activate`."
        print(f"error: {sys.executable} has no module {error.name}. {fix}", file=sys.stderr)
        return 1
    except KeyboardInterrupt:
        print("\nStopped. Repeat the command to go on from here.", file=sys.stderr)
        return 130


def _reader_has_left() -> bool:
    """As `head` does. Any other broken pipe is a failure to report."""
    watch = select.poll()
    watch.register(sys.stdout, select.POLLERR)
    return bool(watch.poll(0))


def _dispatch(argv: Sequence[str]) -> int:
    parser = _Parser(add_help=False, allow_abbrev=False)
    parser.add_argument("words", nargs="*")
    parser.add_argument("-h", "--help", "--hydra-help", action="store_true")
    parser.add_argument("--version", action="version", version=__version__)
    parser.add_argument("-m", "--multirun", action="store_true")
    parser.add_argument("--dry-run", action="store_true")
    parser.add_argument("-c", "--cfg", choices=["job", "hydra", "all"])
    parser.add_argument("--resolve", action="store_true")
    parser.add_argument("-p", "--package")
    topics = ["all", "config", "defaults", "defaults-tree", "plugins", "searchpath"]
    parser.add_argument("-i", "--info", nargs="?", const="all", choices=topics)
    parser.add_argument("-sc", "--shell-completion", action="store_true")
    parser.add_argument("-cd", "--config-dir", type=Path)
    # `--info env=tree` asks for everything about that run, and not for a topic of that name.
    argv = [f"{word}=all" if word == "--info" and "=" in after else word for word, after in pairwise([*argv, ""])]
    args = parser.parse_intermixed_args(argv)
    if args.help:
        from inherited_learned.components.catalog import option_files
        from inherited_learned.runs.config.settings import GROUPS

        groups = "\n".join(f"  {group}={'|'.join(option_files(group, args.config_dir))}" for group in GROUPS)
        print(HELP.format(groups=groups))
        return 0
    if (args.resolve or args.package) and not (args.cfg or args.info):
        raise InputError("--resolve and --package go with --cfg. Add --cfg job, --cfg hydra or --cfg all.")
    if args.words and not args.shell_completion and "=" not in args.words[0] and not args.words[0].startswith("~"):
        verb, *words = args.words
        if verb not in VERBS:
            raise InputError(f"{verb!r} is neither a verb nor KEY=VALUE. {suggest(verb, VERBS)}")
        if args.multirun or args.dry_run or args.cfg or args.info or args.config_dir:
            raise InputError(f"`{verb}` takes no flags. See --help.")
        return import_module(f"inherited_learned.cli.{verb}").main(words)
    if args.shell_completion or args.info or args.cfg:
        from inherited_learned.cli import show

        if args.shell_completion:
            return show.complete(args.words)
        if args.info:
            return show.show_info(args.words, args.info, config_dir=args.config_dir)
        shown = {"package": args.package, "resolve": args.resolve}
        return show.show_config(args.words, args.cfg, **shown, multirun=args.multirun, config_dir=args.config_dir)
    from inherited_learned.cli.run import run

    return run(args.words, multirun=args.multirun, dry_run=args.dry_run, config_dir=args.config_dir)
