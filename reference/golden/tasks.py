"""Writes what PyTorch gives for the losses, metrics, blends and updates of the tasks after segmentation."""

import math

import torch
import torch.nn.functional as F
from safetensors.torch import save_file
from torch import Tensor, nn

from networks.autoencoder import VQGAN, Autoencoder, Discriminator, Quantiser
from networks.cellvit import nuclei_loss
from testutil.files import output
from testutil.noise import first_draw
from testutil.parity import Golden, first, last, named_noise, seeded


def save(path: str, tensors: dict[str, Tensor]) -> None:
    save_file({name: t.detach().float().contiguous() for name, t in tensors.items()}, output(path))


def sparse(name: str, scale: float, *shape: int) -> Tensor:
    """Every third pixel is unknown."""
    truth = scale * named_noise(name, shape)
    truth.view(-1, shape[-1])[::3] = math.inf
    return truth


def stereoflow_losses() -> None:
    g = Golden("internal/tasks/stereoflow/testdata/losses.safetensors")
    for name in ["l1", "laplacian", "bounded", "bounded2"]:
        truth = sparse("truth", 5, 2, 4, 5, 2)
        valid = truth.isfinite().all(-1) & (truth.norm(dim=-1) < 5)
        error, c = (g.between("flow", -5, 5, 2, 4, 5, 2)[valid] - truth[valid]).abs().sum(-1), g.between("doubt", -4, 4, 2, 4, 5, 1)[valid][:, 0]
        scale = {"laplacian": c.exp(), "bounded": 0.25 + 3.75 * c.sigmoid(), "bounded2": (6 * ((c / 3).sigmoid() - 0.5)).exp()}.get(name)
        g.record(name, {"loss": (error / 2 + 0 * c if scale is None else error / scale + scale.log()).mean()}, nn.Identity())
    g.save()


def tiled(a: Tensor, b: Tensor, window: tuple[int, int], mode: str) -> Tensor:
    """Blends a toy model whose outputs depend on the window. Takes and gives [1, channels, H, W]."""
    size = a.shape[2:]
    factor = max(window[0] / size[0], window[1] / size[1], 1)
    larger = [round(side * factor) for side in size]
    a, b = (F.interpolate(x, larger, mode="bicubic") for x in (a, b))
    starts = []
    for side, w in zip(larger, window, strict=True):
        n = 1 + math.ceil((side - w) / ((1 - 0.7) * w))
        starts.append([round(i * (side - w) / max(n - 1, 1)) for i in range(n)])
    sums, weights = a.new_zeros(1, 3, *larger), a.new_zeros(1, 1, *larger)
    for y in starts[0]:
        for x in starts[1]:
            box = (..., slice(y, y + window[0]), slice(x, x + window[1]))
            flow, c = a[box][:, :2] + 9 * a[box].mean(), 20 * b[box][:, :1] + 200 * b[box].mean()
            k = (-2 * 10 * ((c / 5).sigmoid() - 0.5) if mode == "sigmoid" else -3 * c).exp()
            sums[box] += k * torch.cat([flow, c], 1)
            weights[box] += k
    scales = torch.tensor([size[1] / larger[1], size[0] / larger[0], 1]).view(1, 3, 1, 1)
    return F.interpolate(sums / weights, size, mode="bicubic") * scales


def stereoflow_results() -> None:
    results = {}
    for case, size in {"large": (13, 21), "small": (5, 17)}.items():
        a, b = (first(named_noise(name, (1, *size, 3))) for name in ["frame1", "frame2"])
        for mode in ["sigmoid", "exponential"]:
            results[f"{case} {mode} flow"], results[f"{case} {mode} doubt"] = last(tiled(a, b, (8, 8), mode)).tensor_split([2], -1)
    misses, speeds = [], []
    for i, height in enumerate([9, 4]):
        truth = sparse(f"truth{i}", 70, height, 7, 2)
        valid = truth.isfinite().all(-1)
        misses.append(5 * named_noise(f"miss{i}", truth.shape)[valid])
        speeds.append(truth[valid].norm(dim=-1))
    for suffix, parts in {"": list(zip(misses, speeds, strict=True)), "_pooled": [(torch.cat(misses), torch.cat(speeds))]}.items():
        for name, of in {
            "epe": lambda m, _: m.norm(dim=-1),
            "l1err": lambda m, _: m.abs().sum(-1),
            "bad3": lambda m, _: 100.0 * (m.norm(dim=-1) > 3),
            "fl": lambda m, speed: 100.0 * ((m.norm(dim=-1) > 3) & (m.norm(dim=-1) > 0.05 * speed)),
        }.items():
            results[f"metric {name}{suffix}"] = torch.stack([of(*part).mean() for part in parts]).mean()  # type: ignore[no-untyped-call]
    results["metric epe_s40"] = torch.cat(misses).norm(dim=-1)[torch.cat(speeds) >= 40].mean()
    save("internal/tasks/stereoflow/testdata/results.safetensors", results)


def depth_metrics() -> None:
    plain, mirrored = (6 + 5 * named_noise(name, (1, 1, 8, 30)) for name in ["plain", "mirrored"])
    truth = (6 + sparse("truth", 5, 19, 41, 1))[..., 0]
    left = 1 - (20 * (torch.linspace(0, 1, 30, dtype=torch.float64) - 0.05)).clamp(0, 1)
    right = left.flip(0)
    joined = 1 / (left / mirrored + right / plain + (1 - left - right) * (1 / plain + 1 / mirrored) / 2)
    valid = torch.zeros_like(truth, dtype=torch.bool)
    valid[int(0.40810811 * 19) : int(0.99189189 * 19), int(0.03594771 * 41) : int(0.96405229 * 41)] = True
    valid &= (truth > 2) & (truth < 9)
    results: dict[str, torch.Tensor] = {}
    g = truth[valid]
    for mode, predicted in {"": plain, "_pp": joined}.items():
        unscaled = F.interpolate(predicted, truth.shape, mode="bilinear", align_corners=True)[0, 0][valid]
        for suffix, scale in {mode: torch.tensor(1), mode + "_gt": g.median() / unscaled.median()}.items():
            z = (unscaled * scale).clamp(2, 9)
            d, logs, ratio = z - g, (z / g).log(), torch.maximum(z / g, g / z)
            metrics = {"abs_rel": (d.abs() / g).mean(), "sqr_rel": (d**2 / g).mean(), "rmse": (d**2).mean().sqrt()}
            metrics |= {"rmse_log": (logs**2).mean().sqrt(), "silog": 100 * logs.std(correction=0)}
            metrics |= {f"a{k}": (ratio < 1.25**k).double().mean() for k in (1, 2, 3)}
            results |= {name + suffix: value for name, value in metrics.items()}
    save("internal/tasks/depth/testdata/metrics.safetensors", results)


def nuclei() -> None:
    g = Golden("internal/tasks/nuclei/testdata/loss.safetensors")
    types = (torch.arange(2 * 7 * 9) // 5 % 3).view(2, 7, 9)
    maps, hv = first(g.between("maps", -3, 3, 2, 7, 9, 7)), first(named_noise("hv", (2, 7, 9, 2)))
    g.record("loss", {"loss": nuclei_loss(maps, g.input("tissue", 2, 4), types, hv.float(), torch.tensor([3, 1]))}, nn.Identity())
    g.save()


def gan_update() -> None:
    """The change in every weight after one update by plain gradient descent, at a rate of 1."""
    ends = Autoencoder([6, 12], blocks=1, attention=0, latent=5, code_width=6)
    ends.quantiser = quantiser = Quantiser(5, 7, 6, 4)
    discriminator = Discriminator(4, 1)
    both = seeded(nn.ModuleDict({"generator": ends, "discriminator": discriminator}))
    images = first(named_noise("image", (2, 12, 10, 3)) / 2 + 0.5)
    losses = VQGAN(ends, quantiser).losses(discriminator, images, first_draw("generator.quantiser.hypotheses", 2, 4, 6) < 0.5)
    results = {"adaptive_weight": 0.8 * losses[2]}
    for (model, module), loss in zip(both.items(), losses, strict=False):
        names, weights = zip(*module.named_parameters(), strict=True)
        results |= {f"{model}.{name}": -g for name, g in zip(names, torch.autograd.grad(loss, weights, retain_graph=True), strict=True)}
    save("internal/tasks/autoencode/testdata/update.safetensors", results)


if __name__ == "__main__":
    stereoflow_losses()
    stereoflow_results()
    depth_metrics()
    nuclei()
    gan_update()
