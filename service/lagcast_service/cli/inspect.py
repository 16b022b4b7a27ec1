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
    from lagcast.inspection import readout

    preview = readout.inspect(inputs.file, inputs.options, inputs.settings)
    if json:  # which is UTF-8 in any locale
        typer.echo(preview.model_dump_json(indent=2).encode())
    else:
        print(preview.text(flags=True))
    if preview.refusal:
        raise InputError(preview.refusal.detail)
