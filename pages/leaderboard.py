"""Models ranked on the same cases."""

from echocast.ui.leaderboard.form import comparison_form, unfinished_comparisons
from echocast.ui.leaderboard.results import stored_results
from echocast.ui.shell.layout import page

with page("Leaderboard", "Which model is better over many cases, and whether that is noise."):
    comparison_form()
    unfinished_comparisons()
    stored_results()
