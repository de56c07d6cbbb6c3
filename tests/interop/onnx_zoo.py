"""Exports timm's architectures to ONNX with random weights, by either of PyTorch's exporters."""

import timm
import torch


def randomised(architecture):
    """Every parameter and statistic is random, so that a layer that is left out or misplaced changes the logits."""
    torch.manual_seed(0)
    model = timm.create_model(architecture).eval()
    with torch.no_grad():
        for name, tensor in model.named_parameters():
            if tensor.squeeze().dim() > 1:
                tensor.normal_(0, tensor[0].numel() ** -0.5)
            elif name.endswith("bias"):
                tensor.normal_(0, 0.2)
            else:
                tensor.uniform_(0.5, 1.2)
        # With statistics that are far from the true ones, the picture fades out before it reaches the logits.
        norms = [layer for layer in model.modules() if getattr(layer, "running_var", None) is not None]
        for norm in norms:
            norm.train().momentum = 1
        size = model.pretrained_cfg["input_size"]
        model(torch.nn.functional.interpolate(torch.randn(8, 3, 6, 6), size[1:]) + torch.randn(8, 3, 1, 1))
        for norm in norms:
            norm.running_mean += 0.2 * norm.running_var.sqrt() * torch.randn_like(norm.running_mean)
            norm.running_var *= torch.empty_like(norm.running_var).uniform_(1, 1.6)
    return model.eval()


def export(model, path, dynamo, batch=None, **options):
    """With no batch, the file takes any."""
    example = (torch.zeros(batch or 2, *model.pretrained_cfg["input_size"]),)
    if batch is None and dynamo:
        options["dynamic_shapes"] = ({0: torch.export.Dim("batch")},)
    elif batch is None:
        options["dynamic_axes"] = {"images": {0: "batch"}}
    torch.onnx.export(model, example, str(path), input_names=["images"], dynamo=dynamo, verbose=False, **options)
