"""The four source papers' experiments, as data. Importing this loads no torch.

A model with no changes is a shipped variant.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace

from echocast.errors import InputError
from echocast.networks.registry import NETWORKS
from echocast.studies.cached.training import ModelVariant
from echocast.training.settings import AUXILIARY_LOSSES


@dataclass(frozen=True)
class Claim:
    """That `winner` scores better than `rival`.

    Attributes:
        threshold: In dBZ. None takes the middle one of the data's own, if the score needs one.
        quoted: What the paper reports. It is a quotation, not our measurement.
    """

    winner: str
    rival: str
    score: str
    threshold: float | None
    quoted: str


@dataclass(frozen=True)
class Experiment:
    """Models that get the same data and budget, and the claims that their scores test.

    Attributes:
        models: A variant to train or a baseline's name, by title. Persistence is always added.
        digits: The digit set that it runs on by default; empty if it runs on radar.
        thresholds: In dBZ; None takes the data's own.
        paper_data, paper_budget: What the paper used.
        departures: How our method differs from the paper's, besides data and budget.
        about_loss: Whether it compares losses, in which case `Budget.radar_loss` does not apply.
    """

    title: str
    models: Mapping[str, ModelVariant | str]
    claims: tuple[Claim, ...]
    paper_data: str
    paper_budget: str
    departures: str
    digits: str = ""
    thresholds: tuple[float, ...] | None = None
    about_loss: bool = False

    @property
    def domain(self) -> str:
        """The kind of data that it needs."""
        return "mnist" if self.digits else "radar"

    @property
    def variants(self) -> dict[str, ModelVariant]:
        """The models that are trained."""
        return {title: one for title, one in self.models.items() if isinstance(one, ModelVariant)}


@dataclass(frozen=True)
class PaperStudy:
    """One paper's experiments."""

    title: str
    question: str
    paper: str
    experiments: tuple[Experiment, ...]


_CONVLSTM = ModelVariant("convlstm")
_SHI_BUDGET = "RMSProp on cross-entropy until validation stops improving"
_ONE, _TWO, _THREE = "1 layer", "2 layers", "3 layers"
_TWO_FLAT, _THREE_FLAT = "2 layers, 1 x 1 state", "3 layers, 1 x 1 state"
_FLAT = {"input_kernel": 5, "kernel": 1}

_DEPTH = Experiment(
    "Depth and kernel, on digits",
    {
        _ONE: ModelVariant("convlstm", options={"hidden": (64,)}),
        _TWO: _CONVLSTM,
        _THREE: ModelVariant("convlstm", options={"hidden": (32, 16, 16)}),
        _TWO_FLAT: ModelVariant("convlstm", options=_FLAT),
        _THREE_FLAT: ModelVariant("convlstm", options={"hidden": (32, 16, 16)} | _FLAT),
        "FC-LSTM": ModelVariant("fc-lstm"),
    },
    (
        Claim(_TWO, "FC-LSTM", "mse_frame", None, "Cross-entropy 3734 against 4832"),
        Claim(_TWO, _ONE, "mse_frame", None, "Cross-entropy 3734 against 3888"),
        Claim(_THREE, _TWO, "mse_frame", None, "Cross-entropy 3671 against 3734"),
        Claim(_TWO, _TWO_FLAT, "mse_frame", None, "Cross-entropy 3734 against 4783"),
        Claim(_THREE, _THREE_FLAT, "mse_frame", None, "Cross-entropy 3671 against 4232"),
    ),
    paper_data="Moving MNIST: 10,000 training and 3,000 test sequences, 10 frames in and 10 out",
    paper_budget=f"{_SHI_BUDGET}; ConvLSTMs of 8 to 14 million parameters, FC-LSTM of 143 million",
    departures="Layers are a quarter as wide. Kernels are 3 x 3 for the paper's 5 x 5, and 5 x 5 "
    "for its 9 x 9 input beside a 1 x 1 state. We train and score on squared error. "
    "FC-LSTM works on shrunken frames.",
    digits="moving-mnist",
)

_RADAR = Experiment(
    "Against FC-LSTM and ROVER, on radar",
    {"ConvLSTM": _CONVLSTM, "FC-LSTM": ModelVariant("fc-lstm"), "ROVER": "rover"},
    (
        Claim("ConvLSTM", "ROVER", "csi", 20, "CSI at 0.5 mm/h 0.577 against 0.522"),
        Claim("ConvLSTM", "ROVER", "mse", None, "Rain MSE 1.420 against 1.684"),
        Claim("ConvLSTM", "ROVER", "far", 20, "FAR 0.195 against 0.301"),
        Claim("ConvLSTM", "FC-LSTM", "csi", 20, "CSI at 0.5 mm/h 0.577 against 0.286"),
        Claim("ConvLSTM", "FC-LSTM", "mse", None, "Rain MSE 1.420 against 1.865"),
    ),
    paper_data="Hong Kong radar: 8,148 training sequences of 97 rainy days, 5 frames in, 15 out",
    paper_budget=f"{_SHI_BUDGET}; two layers of 64 channels",
    departures="20 dBZ stands for 0.5 mm/h, and errors are in dBZ. ROVER is reconstructed.",
    thresholds=(20,),
)

_TUNED = ModelVariant("convlstm", start=_CONVLSTM)
_BLUR = Experiment(
    "Three remedies for blur",
    {"Pixel loss alone": _TUNED}
    | {
        f"+ {name}": replace(_TUNED, remedies={name: weight})
        for name, weight in AUXILIARY_LOSSES.items()
    },
    tuple(
        Claim(f"+ {name}", "Pixel loss alone", score, None, "Suggested, with no measurement")
        for name in AUXILIARY_LOSSES
        for score in ("sharpness", "csi_pool16")
    ),
    paper_data="None: the remedies are suggestions",
    paper_budget="None",
    departures="All three terms are reconstructed, and their weights are not tuned. Each model "
    "fine-tunes the same trained ConvLSTM. Sharpness is the fine end of the power spectrum.",
    about_loss=True,
)


def _vae(*switches: str) -> ModelVariant:
    every = ("inverted_residuals", "attention", "quantise")
    return ModelVariant("vae", options={name: False for name in every if name not in switches})


_IRA, _SA, _VQ = "+ inverted residuals", "+ attention", "+ quantisation"
_VAE = Experiment(
    "Each addition in turn, and the two baselines",
    {
        "Plain VAE": _vae(),
        _IRA: _vae("inverted_residuals"),
        _SA: _vae("inverted_residuals", "attention"),
        _VQ: ModelVariant("vae"),
        "SimVP": ModelVariant("simvp"),
        "PhyDNet": ModelVariant("phydnet"),
    },
    (
        Claim(_IRA, "Plain VAE", "mean_csi", None, "Reported to help"),
        Claim(_SA, _IRA, "mean_csi", None, "CSI higher by 0.0494"),
        Claim(_SA, _IRA, "ssim", None, "SSIM higher by 0.0453"),
        Claim(_VQ, _SA, "mean_csi", None, "Reported to help, reaching CSI 0.3877"),
        *(
            Claim(_VQ, baseline, score, None, f"The full model's {quoted} is reported as better")
            for baseline in ("SimVP", "PhyDNet")
            for score, quoted in (
                ("mean_csi", "CSI of 0.3877"),
                ("csi_pool16", "pooled CSI of 0.6011"),
                ("hss", "HSS of 0.5434"),
                ("ssim", "SSIM of 0.6833"),
            )
        ),
    ),
    paper_data="SEVIR VIL: 20,393 events, 5 frames in and 5 out",
    paper_budget="300 epochs in batches of 16, on squared error; sizes not stated",
    departures="The additions are cumulative, so the last is the full model. Widths, window and "
    "codebook are reconstructed. LPIPS is left out, as it needs a download.",
)

_PLAIN = ModelVariant("adaptive-convlstm", options={"links": 0})
_ADAPTIVE = ModelVariant("adaptive-convlstm")
_ROTATION = Experiment(
    "Rotating digits",
    {
        "ConvLSTM": _PLAIN,
        "PredNet": ModelVariant("prednet"),
        "Adaptive, L = 9": _ADAPTIVE,
        "Adaptive, L = 17": ModelVariant("adaptive-convlstm", "small-17"),
    },
    (
        *(
            Claim(f"Adaptive, L = {links}", rival, score, None, "Reported as better")
            for links in (9, 17)
            for rival in ("ConvLSTM", "PredNet")
            for score in ("mse_frame", "ssim")
        ),
        Claim("Adaptive, L = 17", "Adaptive, L = 9", "sharpness", None, "Reported as sharper"),
    ),
    paper_data="Three digits that move, turn and scale: 80,000 training and 20,000 test sequences",
    paper_budget="4 epochs, which is 320,000 sequences",
    departures="The digits' speeds and the three-level scaffold are reconstructed. ConvLSTM is "
    "the same scaffold without the sampling.",
    digits="rotating-mnist",
)

_WEIGHTED = replace(_ADAPTIVE, loss="intensity-weighted")
_PICTURES = "Shown in pictures only"
_ABLATION = Experiment(
    "Weighted loss and routing, on radar",
    {
        "ConvLSTM": _PLAIN,
        "+ adaptive": _ADAPTIVE,
        "+ weighted loss": _WEIGHTED,
        "+ routing": replace(_WEIGHTED, options={"routing": True}),
        "Adaptive, class-weighted loss": replace(_ADAPTIVE, loss="class-weighted"),
    },
    (
        Claim("+ adaptive", "ConvLSTM", "mean_csi", None, _PICTURES),
        Claim("+ weighted loss", "+ adaptive", "mean_csi", None, _PICTURES),
        Claim("Adaptive, class-weighted loss", "+ adaptive", "mean_csi", None, _PICTURES),
        Claim("+ routing", "+ weighted loss", "mean_csi", None, _PICTURES),
    ),
    paper_data="Zigong radar, which is not public: 60,000 sequences, 31 frames in and 30 out",
    paper_budget="80,000 iterations",
    departures="The ablation and its score are our choice. The paper's loss can be read as "
    "weighting pixels or classes, so both are run. Routing shares its steps among four copies.",
    about_loss=True,
)

_RIVALS = ("u-lstm", "convlstm", "convgru", "trajgru", "predrnn", "predrnn-pp")
_INCEPTION = Experiment(
    "UI-LSTM against six recurrent networks",
    {NETWORKS[name].title: ModelVariant(name) for name in ("ui-lstm", *_RIVALS)},
    (
        Claim("UI-LSTM", "U-LSTM", "csi", 5, "Reported as better"),
        Claim("U-LSTM", "UI-LSTM", "csi", 20, "UI-LSTM is reported as worse here"),
        Claim("UI-LSTM", "U-LSTM", "csi", 40, "Reported as better"),
        Claim("UI-LSTM", "U-LSTM", "mae", None, "MAE lower by 0.09"),
        Claim("UI-LSTM", "PredRNN++", "mae", None, "MAE lower by 0.14"),
        *(
            Claim(
                "UI-LSTM",
                NETWORKS[name].title,
                "csi",
                dbz,
                "CSI higher by 0.0495" if (name, dbz) == ("convlstm", 40) else "Reported as best",
            )
            for name in _RIVALS[1:]
            for dbz in (5, 20, 40)
        ),
    ),
    paper_data="CIKM 2017: 8,000 training and 4,000 test sequences, 5 frames in and 10 out",
    paper_budget="Up to 80,000 iterations in batches of 8, on MAE + MSE",
    departures="An event is a value at or above the threshold, "
    "where the paper says above. Kernels and links are reconstructed.",
    thresholds=(5, 20, 40),
)

STUDIES = {
    "convlstm": PaperStudy(
        "ConvLSTM",
        "Do convolution, depth and a moving state beat a plain LSTM and optical flow?",
        NETWORKS["convlstm"].paper,
        (_DEPTH, _RADAR, _BLUR),
    ),
    "vae": PaperStudy(
        "VAE",
        "Do inverted residuals, attention and quantisation each improve a VAE's forecast?",
        NETWORKS["vae"].paper,
        (_VAE,),
    ),
    "adaptive-convlstm": PaperStudy(
        "Adaptive ConvLSTM",
        "Does learning where to sample follow rotation better, and do weights and routing help?",
        NETWORKS["adaptive-convlstm"].paper,
        (_ROTATION, _ABLATION),
    ),
    "ui-lstm": PaperStudy(
        "UI-LSTM",
        "Does a U of Inception cells forecast light and heavy rain best?",
        NETWORKS["ui-lstm"].paper,
        (_INCEPTION,),
    ),
}


def study_named(name: str) -> PaperStudy:
    """The study with this name."""
    if name not in STUDIES:
        raise InputError(f"Unknown study {name!r:.60}. Use one of: {', '.join(STUDIES)}.")
    return STUDIES[name]
