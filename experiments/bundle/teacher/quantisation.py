"""Int8 quantisation of the encoder's linear layers, which doubles the labelling throughput."""

import warnings

import torch
from jaxtyping import Float
from torch import Tensor, nn

from experiments.bundle.teacher.span_classifier import SpanClassifier
from experiments.bundle.teacher.subword_batching import SubwordBatch


class _SmoothQuantLinear(nn.Module):
    """A linear layer that rescales its inputs to a common range before they are quantised.

    RoBERTa's activations for a few features and subwords are 100 times larger than the others, and
    would use the entire int8 range. Part of each feature's scale is moved into the weights
    (SmoothQuant; Xiao et al., 2023). Each subword's scale is divided out before the matrix product
    and restored after it.
    """

    def __init__(self, linear: nn.Linear, max_activations: Float[Tensor, " inputs"]) -> None:
        super().__init__()
        self.linear, self.bias = linear, linear.bias
        self.feature_scales = (linear.weight.abs().amax(dim=0) / max_activations.clip(1e-3)).sqrt()
        linear.weight /= self.feature_scales
        linear.bias = None

    def forward(self, inputs: Float[Tensor, "*batch inputs"]) -> Float[Tensor, "*batch outputs"]:
        inputs = inputs * self.feature_scales
        subword_scales = torch.maximum(
            inputs.amax(-1, keepdim=True), -inputs.amin(-1, keepdim=True)
        )
        outputs = self.linear(inputs.div_(subword_scales))
        return torch.addcmul(self.bias, outputs, subword_scales, out=outputs)


@torch.no_grad()
def quantise_encoder(classifier: SpanClassifier, calibration_batch: SubwordBatch) -> None:
    """Replace the linear layers of an encoder with dynamically quantised int8 layers, in place.

    Args:
        classifier: The owner of the encoder. Its head is not quantised.
        calibration_batch: Representative sentences, for measuring each feature's range.
    """
    layers = classifier.encoder.encoder
    name_by_linear = {
        module: name for name, module in layers.named_modules() if isinstance(module, nn.Linear)
    }
    max_activations: dict[nn.Module, Tensor] = {}

    def record_activations(linear: nn.Module, inputs: tuple[Tensor]) -> None:
        max_activations[linear] = inputs[0].abs().amax(dim=(0, 1))

    with nn.modules.module.register_module_forward_pre_hook(
        lambda module, inputs: (
            record_activations(module, inputs) if module in name_by_linear else None
        )
    ):
        classifier.encode_batch(calibration_batch)
    for linear, name in name_by_linear.items():
        layers.set_submodule(name, _SmoothQuantLinear(linear, max_activations[linear]))
    torch.backends.quantized.engine = "onednn"  # 10% faster than the default engine
    # `torch.ao` is deprecated, but its replacement, torchao, needs a compiler.
    with warnings.catch_warnings(action="ignore"):
        qconfig_spec = {nn.Linear: torch.ao.quantization.per_channel_dynamic_qconfig}
        torch.ao.quantization.quantize_dynamic(layers, qconfig_spec, inplace=True)
