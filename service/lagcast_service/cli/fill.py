"""`lagcast fill`: a file in, the same series without gaps out, with no server."""

from lagcast_service.cli import questions as flags
from lagcast_service.cli.inputs import Inputs, with_inputs
from lagcast_service.cli.terminal import tell


@with_inputs
def fill(
    inputs: Inputs,
    output: flags.OutputOption = None,
    location: flags.Locations = None,
    where: flags.WhereOption = None,
    first: flags.From = None,
    last: flags.To = None,
) -> None:
    import pyarrow.compute as pc

    from lagcast.answers.history import history
    from lagcast.answers.queries import HistoryQuery, query_of
    from lagcast_service.cli import files

    format = files.check_output(output, inputs.file)
    asked = {"location": location, "where": where, "from": first, "to": last, "fill": True}
    query = query_of(HistoryQuery, asked)
    stream = files.read_stream(inputs)
    view = stream.view()
    if first is None:
        query.steps = view.origin + 1 - view.holds_from
    table = history(view, query)
    tell(*stream.remarks())
    if (older := view.stored_steps - (view.origin + 1 - view.holds_from)) > 0:
        tell(f"The oldest {older:,} steps are left out; the setting window takes in more.")
    tell(f"Estimated {pc.sum(table['filled']).as_py() or 0:,} of {len(table):,} values.")
    files.write_answer(table, output, format)
