"""The quantum CNN page's four views: the data, the circuits, the results and the challenge."""

from dataclasses import replace

import pandas as pd
import streamlit as st

from echocast.plots.charts import biogas as charts
from echocast.plots.charts.circuits import filter_svg
from echocast.quantum import plants
from echocast.quantum.biogas import MODELS, BiogasStudy, challenge_persistence, run_studies
from echocast.quantum.cnn.columns import autocorrelation, rank_inputs, split_days
from echocast.quantum.cnn.layouts import LAYOUTS
from echocast.quantum.cnn.samples import filled_inputs, smooth
from echocast.quantum.settings import Settings
from echocast.quantum.table import PlantTable
from echocast.ui.quantum_cnn.controls import fingerprint, other_window, trained
from echocast.ui.shell.layout import plain, show_charts, text_table


def introduce(table: PlantTable) -> None:
    """Name the record, and report what was wrong in it."""
    days = table.values.index
    label = ":orange-badge[Simulated data]" if table.simulated else ""
    st.markdown(f"**{plain(table.name)}**, {days[0]:%Y-%m-%d} to {days[-1]:%Y-%m-%d} {label}")
    if table.remarks:
        st.warning("  \n".join(map(plain, table.remarks)), icon=":material/rule:")


@st.cache_data(max_entries=8, show_spinner="Filling gaps")
def _filled(_table: PlantTable, key: str, target: str, inputs: tuple[str, ...]) -> pd.DataFrame:
    return filled_inputs(_table, Settings(target, inputs))


def data_view(table: PlantTable, settings: Settings) -> None:
    """The split, the autocorrelation, the choice of inputs and their preparation."""
    target = settings.target
    show_charts(
        charts.record_chart(table.values[target], split_days(table, target)),
        charts.autocorrelation_chart(autocorrelation(table, target)),
    )
    st.markdown(
        "Where the output resembles that of the last few days, a **three-day window** can help. "
        "Inputs are ranked, imputed by random forest and scaled from **training days only**, and "
        "smoothing never looks ahead. The target is scored raw."
    )
    left, right = st.columns(2)
    ranking = rank_inputs(table, target)
    ranking.insert(0, "qubit", pd.Series({name: n for n, name in enumerate(settings.inputs)}))
    columns = {
        "_index": st.column_config.TextColumn("Column"),
        "qubit": st.column_config.NumberColumn("Qubit", format="%d"),
        "gaps": st.column_config.NumberColumn("Gaps", format="percent"),
        "correlation": st.column_config.NumberColumn("Correlation", format="%.2f"),
    }
    left.dataframe(ranking, column_config=columns, placeholder="")
    with right:
        most_gaps = ranking["gaps"][list(settings.inputs)].argmax()
        name = st.selectbox("Input to look at", settings.inputs, int(most_gaps))
        filled = _filled(table, fingerprint(table), target, settings.inputs)
        smoothed = smooth(filled, settings.smoothing)
        show_charts(charts.input_chart(table.values[name], filled[name], smoothed[name]))


def circuit_view(table: PlantTable, settings: Settings) -> None:
    """Both circuits, and what their blocks hold."""
    multi, single = LAYOUTS["multi"], LAYOUTS["single"]
    st.subheader(multi.title, anchor=False)
    st.markdown(
        "Three copies of this circuit, each with its own 21 angles, see the same input. Their 15 "
        "read-outs feed a dense layer of 8 units. Each day of the window is encoded in turn."
    )
    st.markdown(filter_svg(multi), unsafe_allow_html=True)
    st.subheader(single.title, anchor=False)
    st.markdown("Three rounds of 21 angles pool into one qubit, whose ⟨Z⟩ is scaled and shifted.")
    st.markdown(filter_svg(single), unsafe_allow_html=True)
    st.markdown(
        "**Conv** (15 angles) rotates both qubits, couples them by ZZ, YY and XX, and rotates both "
        "again. **Pool** (6 angles) rotates both, applies a CNOT along the arrow, and rotates the "
        "receiving qubit back. All blocks of a round share their angles."
    )
    st.caption(
        "The paper gives the outline and the numbers of angles. The order of gates follows the "
        "public project behind the record; the multi-filter wiring and read-outs are reconstructed."
    )


def results_view(table: PlantTable, settings: Settings) -> None:
    """Train every model, with the window and without, and show how they do on test days."""
    intro = st.empty()
    intro.markdown(
        f"Two quantum networks learn **{plain(settings.target)}** from "
        f"{plain(', '.join(settings.inputs))}. They are compared with an ANN, a CNN, nearest "
        "neighbours, persistence (yesterday's output) and the training mean. Each is trained with "
        "the three-day window and with a single day."
    )
    variants = [settings, other_window(settings)]
    studies = trained(
        "Train all models",
        (fingerprint(table), settings),
        lambda watch: run_studies(table, variants, watch=watch),
    )
    if studies is None:
        st.markdown(filter_svg(LAYOUTS["multi"]), unsafe_allow_html=True)
        return
    study, scores = studies[0], studies[0].scores()
    qcnn, persistence = scores["accuracy"][["qcnn", "persistence"]]
    intro.markdown(
        f"#### On test days the multi-filter QCNN scores {qcnn:.1f}%. "
        f"Repeating yesterday's output scores {persistence:.1f}%."
    )
    _score_table(study, scores)
    model = st.selectbox("Model to look at", list(MODELS), format_func=MODELS.__getitem__)
    show_charts(*charts.prediction_charts(study, model))
    learning = model if model in study.losses else "qcnn"
    show_charts(
        charts.loss_chart(MODELS[learning], study.losses[learning]), charts.accuracy_chart(scores)
    )
    st.subheader("Three-day window against a single day", anchor=False)
    show_charts(charts.window_chart(studies, "accuracy"), charts.window_chart(studies, "kappa"))
    drops = plants.PAPER_SINGLE_DAY_DROP
    st.caption(
        f"Quoted from the paper, on the public record: with a single day its QCNN loses about "
        f"{drops['qcnn']} points of accuracy and its CNN about {drops['cnn']}."
    )


def _score_table(study: BiogasStudy, scores: pd.DataFrame) -> None:
    validation = study.scores("validation")["accuracy"]
    rows = []
    for model, row in scores.iterrows():
        spread = "" if pd.isna(row["accuracy_sd"]) else f" ± {row['accuracy_sd']:.1f}"
        quoted = plants.PAPER_ACCURACY.get(str(model))
        rows.append(
            {
                "Model": MODELS[str(model)],
                "Test accuracy": f"{row['accuracy']:.1f}%{spread}",
                "Paper (quoted)": f"{quoted:.1f}%" if quoted else "–",
                "Validation": f"{validation[str(model)]:.1f}%",
                "Kappa": f"{row['kappa']:.2f}",
                "RMSE": f"{row['rmse']:.3g} ({row['rmse_percent']:.1f}%)",
                "MAE": f"{row['mae']:.3g} ({row['mae_percent']:.1f}%)",
            }
        )
    text_table(rows)
    elsewhere = study.settings.target != plants.PUBLIC_TARGET
    st.caption(
        "Accuracy is 100 less the mean percentage error; ± is the standard deviation over seeds. "
        "Kappa is Cohen's, on the training days' tertiles. The paper's figures are for the public "
        f"record{', not this one' if elsewhere else ''}. Its models do not see yesterday's output, "
        "and repeating that output beats every one of its figures there."
    )


def challenge_view(table: PlantTable, settings: Settings) -> None:
    """Try to beat persistence, choosing on validation days alone."""
    st.markdown(
        "Persistence is hard to beat because it knows yesterday's output. So the multi-filter "
        "network gets it too: as an input, as the base of a predicted change, or both. The variant "
        "is **chosen on validation days**, and only that one is scored on test days."
    )
    shared = replace(settings, days=1, lagged_output=False, predict_change=False)
    attempt = trained(
        "Try to beat persistence",
        (fingerprint(table), shared),
        lambda watch: challenge_persistence(table, shared, watch),
    )
    if attempt is None:
        return
    st.markdown(f"#### {attempt.verdict()}")
    text_table(
        [
            {
                "Days of input": str(row["days"]),
                "Yesterday's output as input": "yes" if row["lagged_output"] else "no",
                "Target": "the day's change" if row["predict_change"] else "the output",
                "Validation accuracy": f"{row['validation_accuracy']:.2f}%"
                + ("" if n else " (chosen)"),
            }
            for n, row in enumerate(attempt.candidates.to_dict("records"))
        ]
    )
    to_beat = attempt.winner.scores("validation")["accuracy"]["persistence"]
    st.caption(f"Persistence scores {to_beat:.2f}% on validation days.")
    show_charts(*charts.prediction_charts(attempt.winner, "qcnn"))


VIEWS = {
    "Train and score": results_view,
    "Preparation": data_view,
    "Circuits": circuit_view,
    "Beat persistence": challenge_view,
}
