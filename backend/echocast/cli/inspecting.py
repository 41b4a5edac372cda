"""`echocast inspect`: say what radar files hold."""

import typer

from echocast.cli.console import JsonFlag, app, print_json
from echocast.cli.reading import RadarInput, reads_radar


@app.command()
@reads_radar
def inspect(radar: RadarInput, json: JsonFlag = False) -> None:
    """Say what radar files hold: frames, times, gaps, grid, unit and coverage."""
    from echocast.data.files.left_out import explain, other_notes
    from echocast.data.loading.summary import as_json, describe, frame_statistics

    lazy = radar.scan()
    if json:
        print_json(as_json(lazy))
        return
    statistics = frame_statistics(lazy)
    notes = [*other_notes(lazy.metadata), *explain(statistics.left_out)]
    for heading, text in [*describe(lazy, statistics).items(), *(("Note", one) for one in notes)]:
        typer.echo(f"{heading:<10}{text}")
