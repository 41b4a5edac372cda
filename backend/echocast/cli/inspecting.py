"""`echocast inspect`: say what radar files hold."""

import typer

from echocast.cli.console import JsonFlag, app, print_json
from echocast.cli.reading import RadarInput, reads_radar


@app.command()
@reads_radar
def inspect(radar: RadarInput, json: JsonFlag = False) -> None:
    """Say what radar files hold: frames, times, gaps, grid, unit and coverage."""
    from echocast.data.summary import as_json, describe, sample

    record = radar.scan()
    if json:
        print_json(as_json(record))
        return
    facts = list(describe(record, sample(record)).items())
    for heading, text in facts + [("Note", note) for note in record.notes]:
        typer.echo(f"{heading:<10}{text}")
