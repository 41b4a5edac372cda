"""The source papers' experiments, rerun."""

from echocast.ui.shell.layout import page
from echocast.ui.studies.form import pick_study, rerun_form, unfinished_reruns
from echocast.ui.studies.results import study_results

with page("Studies", "Each paper's claims beside what we measure with equal budgets."):
    study = pick_study()
    rerun_form(study)
    unfinished_reruns(study)
    study_results(study)
