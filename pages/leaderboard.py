"""Models ranked on the same cases."""

from echocast.ui.frame import page
from echocast.ui.leaderboard import comparison_form, unfinished_comparisons
from echocast.ui.leaderboard_results import kept_results

with page("Leaderboard", "Which model is better over many cases, and whether that is noise."):
    comparison_form()
    unfinished_comparisons()
    kept_results()
