"""The VGG16 weights behind LPIPS and the perceptual loss. They are downloaded only on request."""

from pathlib import Path
from tempfile import TemporaryDirectory

from echocast.errors import InputError
from echocast.storage import partial_name, writing
from echocast.storage.paths import home

REPOSITORY = "timm/vgg16.tv_in1k"
SMALLEST_SIDE = 16
HOW_TO_GET = (
    "LPIPS-VGG and the perceptual loss need the VGG16 weights (553 MB from Hugging Face). "
    "Get them with `echocast download-vgg` or on the Scores page."
)


def weights_file() -> Path:
    """Where the convolutional part of VGG16 is kept."""
    return home() / "downloads" / "vgg16-features.safetensors"


def is_downloaded() -> bool:
    """Whether `lpips.load_features` will work."""
    return weights_file().is_file()


def download() -> Path:
    """Fetch VGG16 and keep its convolutions, which are a tenth of the file."""
    from huggingface_hub import hf_hub_download
    from safetensors import safe_open
    from safetensors.numpy import save_file

    if is_downloaded():
        return weights_file()
    with (
        writing(weights_file()) as partial,
        TemporaryDirectory(prefix=partial_name(), dir=partial.parent) as folder,
    ):
        try:
            whole = hf_hub_download(REPOSITORY, "model.safetensors", cache_dir=folder)
        except Exception as error:  # The hub passes on the errors of whichever client it uses.
            raise InputError(
                f"Could not download {REPOSITORY} from Hugging Face ({type(error).__name__}). "
                "Check the network and try again."
            ) from error
        with safe_open(whole, "numpy") as tensors:
            names = tensors.keys()
            kept = {
                name: tensors.get_tensor(name) for name in names if name.startswith("features.")
            }
        save_file(kept, partial)
    return weights_file()
