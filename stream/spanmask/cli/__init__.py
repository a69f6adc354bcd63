"""The `spanmask` command. Each subcommand's module loads only when it is run, so help is instant."""

import atexit
import gc
import importlib
from typing import Any

import click

from spanmask.errors import ConfigError, SpanmaskError, describe

COMMANDS = {
    "Mask": {
        "demo": "Watch the real stage mask a support chat, on an embedded broker.",
        "run": "Run the Kafka stage.",
        "mask": "Mask a file, a folder or standard input.",
        "explain": "Show what a policy finds, and why.",
    },
    "Debug": {
        "show": "Print a run as a tree.",
        "diff": "Find where two runs part.",
        "export": "Bundle runs for a public issue.",
        "token": "Print the placeholders of values.",
        "verify": "Prove that a policy hides values and keeps differences.",
    },
    "Operate": {
        "check": "Try a configuration against its broker, key and model.",
        "tripwire": "Report personal data in masked spans.",
        "replay": "Process dead letters again.",
        "keygen": "Make a key.",
        "erase": "Find, then delete, a person's spans.",
        "purge": "Delete stored spans by time.",
        "generate": "Make agent traffic with invented people.",
    },
}


class Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return [name for section in COMMANDS.values() for name in section]

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in self.list_commands(ctx):
            return None
        command: click.Command = getattr(importlib.import_module(f"{__name__}.{cmd_name}"), cmd_name)
        return command

    def format_commands(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        for title, section in COMMANDS.items():
            with formatter.section(title):
                formatter.write_dl(list(section.items()))

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except (BrokenPipeError, click.ClickException, click.Abort, click.exceptions.Exit):
            raise
        except (SpanmaskError, OSError) as error:
            failure = click.ClickException(str(error))
            failure.exit_code = 2 if isinstance(error, ConfigError) else 1
            raise failure from None
        except Exception as error:
            raise click.ClickException(f"unexpected failure: {describe(error)}") from None


def collect_garbage_seldom() -> None:
    # The engine's caches are many objects, and all work stops while the collector walks them.
    # So keep the young generations small, and full collections rare.
    gc.set_threshold(20_000, 1, 100)
    atexit.register(gc.freeze)  # or the last collection frees them one by one


@click.group(cls=Commands, context_settings={"help_option_names": ["-h", "--help"]})
@click.version_option(package_name="spanmask")
def main() -> None:
    """Take personal data out of LLM-agent traces and leave them debuggable."""
    collect_garbage_seldom()
