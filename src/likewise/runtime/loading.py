"""Load transformers models."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from likewise.errors import InputError
from likewise.runtime.clock import start_up
from likewise.runtime.hardware import OUT_OF_MEMORY, Hardware, is_out_of_memory
from likewise.runtime.hub import ModelFiles


@contextmanager
def loading(files: ModelFiles) -> Iterator[None]:
    """Keep transformers quiet while it loads, and turn its failures into advice."""
    from transformers.utils import logging

    level, bars = logging.get_verbosity(), logging.is_progress_bar_enabled()
    logging.set_verbosity_error()
    logging.disable_progress_bar()
    try:
        yield
    except Exception as error:  # each file format fails in its own way
        raise unreadable(files, error) from error
    finally:
        logging.set_verbosity(level)
        if bars:
            logging.enable_progress_bar()


def unreadable(files: ModelFiles, error: Exception) -> InputError:
    if is_out_of_memory(error):
        return InputError(f"Cannot load {files.name!r}. {OUT_OF_MEMORY}")
    cause = str(error).strip().partition("\n")[0]
    return InputError(
        f"Cannot load {files.name!r} from {files.folder}: {cause} Fetch it again or choose another model."
    )


@start_up()
def load_text_config(files: ModelFiles) -> dict[str, Any]:
    """The settings of a model's text part, with the defaults that its file leaves out."""
    from transformers import AutoConfig

    with loading(files):
        return AutoConfig.from_pretrained(files.folder, trust_remote_code=False).get_text_config().to_dict()


@start_up()
def load_tokenizer(files: ModelFiles) -> Any:
    from transformers import AutoTokenizer

    with loading(files):
        # Lengths are checked against the model's window by the caller.
        return AutoTokenizer.from_pretrained(files.folder, trust_remote_code=False, model_max_length=10**9)


@start_up()
def load_model(files: ModelFiles, kind: str, hardware: Hardware, **settings: Any) -> Any:
    """`kind` completes a class name: AutoModelFor<kind>."""
    import transformers

    with loading(files):
        loader = getattr(transformers, f"AutoModelFor{kind}")
        model = loader.from_pretrained(files.folder, dtype=hardware.dtype, trust_remote_code=False, **settings)
        return model.to(hardware.device).eval()
