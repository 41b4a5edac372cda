"""The source papers' experiments, rerun."""

from echocast.ui.frame import page
from echocast.ui.studies import pick_study, rerun_form, unfinished_reruns
from echocast.ui.studies_results import study_results

with page("Studies", "Each paper's claims beside what we measure with equal budgets."):
    study = pick_study()
    rerun_form(study)
    unfinished_reruns(study)
    study_results(study)
