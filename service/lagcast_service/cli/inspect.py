"""`lagcast inspect`: how a file would be read."""

from typing import Annotated

import typer

from lagcast_core.errors import InputError
from lagcast_service.cli.inputs import Inputs, with_inputs


@with_inputs
def inspect(
    inputs: Inputs,
    json: Annotated[bool, typer.Option("--json", help="As the service answers.")] = False,
) -> None:
    """Show each column's role, the step, the series and the first rows of a file."""
    from lagcast import readout

    preview = readout.inspect(inputs.file, inputs.options, inputs.settings)
    print(preview.model_dump_json(indent=2) if json else preview.text(flags=True))
    if preview.refusal:
        raise InputError(preview.refusal.detail)
