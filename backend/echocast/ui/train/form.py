"""Choosing and starting a training run."""

from typing import Any

import streamlit as st

from echocast.data.options import ReadOptions
from echocast.forecasting.registry import default_model, ready_models
from echocast.networks.registry import NETWORKS
from echocast.quantity import DBZ
from echocast.scores.metrics import vgg
from echocast.studies.fine_tuning import fine_tune_settings
from echocast.training.data.splits import TrainingSource
from echocast.training.runs import Kind, create_run, list_runs
from echocast.training.settings import AUXILIARY_LOSSES, LOSSES, MAX_NAME_LENGTH, RunSettings
from echocast.ui.shell.job_cards import visible
from echocast.ui.shell.layout import persistent_key, plain, user_errors
from echocast.ui.state.cases import source_fingerprint, source_options, source_picker
from echocast.ui.train.run_panel import choose_run

KINDS: dict[Kind, str] = {"training": "Train a network", "fine-tune": "Fine-tune on my radar"}
PRESET = "The preset's"


def start_form() -> None:
    """The sidebar's choices and Start button, and a description of the run that they make."""
    about = st.container()
    with st.sidebar, user_errors():
        kind = st.radio(
            "Task",
            list(KINDS),
            format_func=KINDS.__getitem__,
            label_visibility="collapsed",
            **persistent_key("train-task"),
        )
        settings, name = _training_choices() if kind == "training" else _fine_tuning_choices()
        fingerprint = source_fingerprint(settings.data)
        st.caption(plain(_split(settings.data, fingerprint, settings.reading, kind)))
        if st.button("Start", type="primary", width="stretch", icon=":material/play_arrow:"):
            run = create_run(settings, name, kind=kind)
            run.start()
            choose_run(run)
        with about:
            _describe(settings, kind)


def _training_choices() -> tuple[RunSettings, str]:
    first = list(NETWORKS).index("convlstm")
    model = st.selectbox(
        "Network",
        list(NETWORKS),
        first,
        lambda one: NETWORKS[one].title,
        **persistent_key("train-network"),
    )
    data = source_picker("train-data", from_case=True)
    preset = st.selectbox(
        "Size",
        NETWORKS[model].presets,
        help="small suits a laptop. paper is the published size and recipe, and wide is a wider "
        "version of small. Both need a GPU.",
        **persistent_key("train-size"),
    )
    chosen: dict[str, Any] = {"reading": source_options(data, "train"), **_budget()}
    with st.expander("More settings"):
        name = st.text_input(
            "Name",
            max_chars=MAX_NAME_LENGTH,
            placeholder="Automatic",
            **persistent_key("train-name"),
        )
        chosen |= _window_choices() | _loss_choices(model) | _recipe_choices()
        weights = _weights_of(model)
        chosen["init"] = st.selectbox(
            "Start from",
            weights,
            None,
            weights.__getitem__,
            placeholder="Random weights",
            **persistent_key(f"train-{model}-start"),
        )
        typed = {
            option: st.text_input(
                option, placeholder=PRESET, **persistent_key(f"train-{model}-option-{option}")
            )
            for option in NETWORKS[model].options
        }
    options = {option: text.strip() for option, text in typed.items() if text.strip()}
    return RunSettings(model, data, preset, options=options, **chosen), name


def _budget() -> dict[str, Any]:
    left, right = st.columns(2)
    unit = right.selectbox(
        "Unit", ("minutes", "steps"), label_visibility="hidden", **persistent_key("train-unit")
    )
    if unit == "steps":
        return {
            "steps": left.number_input("Train for", 1, 10**9, 500, **persistent_key("train-steps"))
        }
    minutes = left.number_input(
        "Train for", 0.1, 1e5, 2.0, 1.0, "%g", **persistent_key("train-minutes")
    )
    return {"minutes": minutes}


def _optional(name: str, otherwise: str = PRESET) -> dict[str, Any]:
    """Arguments for a number that may be left empty."""
    return {"value": None, "placeholder": otherwise, **persistent_key(f"train-{name}")}


def _window_choices() -> dict[str, Any]:
    left, right = st.columns(2)
    return {
        "frames_in": left.number_input("Frames in", 1, 256, **_optional("frames-in", "Usual")),
        "frames_out": right.number_input("Frames out", 1, 256, **_optional("frames-out", "Usual")),
    }


def _loss_choices(model: str) -> dict[str, Any]:
    if not NETWORKS[model].pixel_losses:
        return {}
    meanings = "\n".join(f"- **{name}**: {meaning}" for name, meaning in LOSSES.items())
    loss = st.selectbox(
        "Loss", LOSSES, None, placeholder=PRESET, help=meanings, **persistent_key("train-loss-name")
    )
    added = st.multiselect(
        "Auxiliary losses",
        AUXILIARY_LOSSES,
        placeholder="Nothing",
        help="They reduce blur, and work best when added to weights that are already trained.",
        **persistent_key("train-remedies"),
    )
    if "perceptual" in added:
        features = "VGG16" if vgg.is_downloaded() else "a small autoencoder, as VGG16 is not here"
        st.caption(f"The perceptual loss will use {features}.")
    remedies = {
        name: st.number_input(
            f"Weight of {name}",
            0.0,
            100.0,
            AUXILIARY_LOSSES[name],
            0.01,
            "%g",
            **persistent_key(f"train-weight-{name}"),
        )
        for name in added
    }
    return {"loss": loss, "remedies": remedies}


def _recipe_choices() -> dict[str, Any]:
    recipe = {
        "batch": st.number_input("Batch size", 1, 4096, **_optional("batch")),
        "lr": st.number_input("Learning rate", 0.0, 1.0, step=1e-4, format="%g", **_optional("lr")),
        "crop": st.number_input("Crop side (pixels)", 8, 2048, **_optional("crop")),
    }
    return {
        "recipe": {name: value for name, value in recipe.items() if value is not None},
        "seed": st.number_input("Seed", 0, 2**32 - 1, 0, **persistent_key("train-seed")),
        "augment": st.checkbox("Data augmentation", True, **persistent_key("train-augment")),
        "device": st.selectbox(
            "Device", ("auto", "cpu", "cuda", "mps"), **persistent_key("train-device")
        ),
    }


def _fine_tuning_choices() -> tuple[RunSettings, str]:
    data = source_picker("fine-tune-data", from_case=True)
    models = {model.name: model.title for model in ready_models(DBZ) if model.trainable}
    first = list(models).index(default_model(DBZ))
    model = st.selectbox(
        "Model", models, first, models.__getitem__, **persistent_key("fine-tune-model")
    )
    minutes = st.number_input(
        "Minutes", 0.1, 1e5, 5.0, 1.0, "%g", **persistent_key("fine-tune-minutes")
    )
    return fine_tune_settings(data, minutes, model, source_options(data, "fine-tune")), ""


def _weights_of(model: str) -> dict[str, str]:
    """The title of each set of weights that this network could start from."""
    runs = visible(run for run in list_runs() if run.settings.model == model)
    shipped = {model: "Shipped weights"} if NETWORKS[model].weights else {}
    return shipped | {run.id: run.name for run in runs if run.weights.is_file()}


@st.cache_data(max_entries=32, ttl=60, show_spinner="Reading the data")
def _split(data: str, fingerprint: object, reading: ReadOptions, kind: Kind) -> str:
    source = TrainingSource(data, reading)
    if kind == "fine-tune":
        source.require("test")
    return source.describe()


def _describe(settings: RunSettings, kind: Kind) -> None:
    info = NETWORKS[settings.model]
    with st.expander(f"About {info.title}, and the command for this run", not visible(list_runs())):
        st.markdown(f"{plain(info.summary)}  \n**Source:** {plain(info.paper)}.")
        st.markdown(f"**Reconstructed:** {plain(info.reconstructed)}")
        if kind == "fine-tune":
            st.markdown(
                "Skill is measured before and after on your test events. If fine-tuning does not "
                "help on your validation events, the starting weights are kept."
            )
        st.code(settings.command(kind), "bash", wrap_lines=True)
