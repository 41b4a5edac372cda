"""Start, follow and manage training runs."""

from echocast.ui.shell.layout import page
from echocast.ui.train.form import start_form
from echocast.ui.train.run_list import all_runs, import_panel
from echocast.ui.train.run_panel import chosen_run

with page("Train", "Runs carry on in the background, even if you close this tab or the app."):
    start_form()
    chosen_run()
    all_runs()
    import_panel()
