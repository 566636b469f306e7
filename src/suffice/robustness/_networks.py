"""A `torch.nn.Module` or a Hugging Face pipeline as a function. Neither library is imported until one is given."""

import importlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import groupby
from typing import Any

import numpy as np

from suffice._base._errors import InputError
from suffice._base._format import quoted

_VALUES_OF_A_BATCH = 2**21
_CLASSIFYING = ("text-classification", "sentiment-analysis", "image-classification")
_GENERATING = ("text-generation", "text2text-generation", "summarization", "translation")


@dataclass(frozen=True)
class TorchModule:
    module: Any

    def __call__(self, table: Any) -> Any:
        torch = importlib.import_module("torch")
        modes = [(part, part.training) for part in self.module.modules()]
        self.module.eval()
        try:
            with torch.no_grad():
                output = np.concatenate([self._forward(torch, batch) for batch in _batches(table)])
        finally:
            for part, mode in modes:
                part.training = mode
        return _as_probabilities(output) if output.ndim == 2 and output.shape[1] > 1 else output

    def _forward(self, torch: Any, batch: Any) -> Any:
        if isinstance(batch, np.ndarray):
            # Wider whole numbers may be token ids.
            is_measured = batch.dtype.kind in "fb" or batch.dtype == np.uint8
            batch, weight = torch.tensor(batch), next(iter(self.module.parameters()), None)
            if weight is not None:
                batch = batch.to(device=weight.device, dtype=weight.dtype if is_measured else None)
        output = self.module(batch)
        output = output[0] if isinstance(output, tuple) else getattr(output, "logits", output)
        return output.cpu().double().numpy()


def _batches(table: Any) -> Iterator[Any]:
    if isinstance(table, list) and isinstance(table[0], str):
        yield table
    elif isinstance(table, list) and hasattr(table[0], "getbands"):
        for _, images in groupby(table, lambda image: image.size):
            yield np.stack([np.atleast_3d(image).transpose(2, 0, 1) for image in images]) / np.float32(255)
    else:
        array = np.column_stack(list(table.values())) if isinstance(table, dict) else np.asarray(table)
        yield from np.array_split(array, min(len(array), 1 + array.size // _VALUES_OF_A_BATCH))


def _as_probabilities(scores: Any) -> Any:
    if (scores >= 0).all() and np.allclose(scores.sum(axis=1), 1, atol=1e-3):
        return scores
    weights = np.exp(scores - scores.max(axis=1, keepdims=True))
    return weights / weights.sum(axis=1, keepdims=True)


@dataclass(frozen=True)
class HuggingFacePipeline:
    pipeline: Any

    @property
    def takes_text(self) -> bool:
        return bool(self.pipeline.task != "image-classification")

    @property
    def class_names(self) -> list[str]:
        """By class id. Empty if it generates text, or gives one number."""
        names = self.pipeline.model.config.id2label if self.pipeline.task in _CLASSIFYING else {}
        return [names[place] for place in range(len(names))] if len(names) > 1 else []

    def __call__(self, inputs: Any) -> Any:
        if not isinstance(inputs, list):
            raise TypeError("a pipeline takes one column of text, or image files; name the column with --features")
        if self.pipeline.task in _CLASSIFYING:
            return self._scores(inputs)
        options = {"return_full_text": False} if self.pipeline.task == "text-generation" else {}
        answers = [found[0] if isinstance(found, list) else found for found in self.pipeline(inputs, **options)]
        return [next(iter(answer.values())) for answer in answers]

    def _scores(self, inputs: list[Any]) -> Any:
        config = self.pipeline.model.config
        names, scores = config.id2label, np.zeros((len(inputs), len(config.id2label)))
        # It answers by name, and names can repeat: ImageNet has two classes called crane.
        config.id2label = {place: str(place) for place in names}
        try:
            answers = self.pipeline(inputs, top_k=len(names))
        finally:
            config.id2label = names
        for row, entries in zip(scores, answers, strict=True):
            row[[int(entry["label"]) for entry in entries]] = [entry["score"] for entry in entries]
        return scores


def network(model: Any) -> TorchModule | HuggingFacePipeline | None:
    """None if the model is neither, or is a module with a predict() of its own."""
    bases = {(base.__module__.partition(".")[0], base.__name__) for base in type(model).__mro__}
    if ("transformers", "Pipeline") in bases:
        if not model.task.startswith((*_CLASSIFYING, *_GENERATING)):
            raise InputError(
                f"A pipeline for {quoted(model.task)} gives no single answer for a row. Wrap it in a function."
            )
        return HuggingFacePipeline(model)
    return TorchModule(model) if ("torch", "Module") in bases and not hasattr(model, "predict") else None
