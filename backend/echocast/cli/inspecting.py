"""`echocast inspect`: say what radar files hold."""

import typer

from echocast.cli.console import JsonFlag, app, print_json
from echocast.cli.reading import RadarInput, reads_radar


@app.command()
@reads_radar
def inspect(radar: RadarInput, json: JsonFlag = False) -> None:
    """Say what radar files hold: frames, times, gaps, grid, unit and coverage."""
    from echocast.data.files.left_out import explain, other_notes
    from echocast.data.loading.summary import as_json, describe, sample

    record = radar.scan()
    if json:
        print_json(as_json(record))
        return
    statistics = sample(record)
    notes = [*other_notes(record.outline), *explain(statistics.left_out)]
    for heading, text in [*describe(record, statistics).items(), *(("Note", one) for one in notes)]:
        typer.echo(f"{heading:<10}{text}")
