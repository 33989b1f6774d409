"""Writes what the PyTorch references for the autoencoder's parts give, for packages nets, quantise and adversary."""

import torch.nn.functional as F
from torch import nn

from networks.autoencoder import VQGAN, Autoencoder, Discriminator, Quantiser
from testutil.noise import first_draw
from testutil.parity import Golden, first, last, seeded


def autoencoder() -> None:
    g = Golden("internal/nets/testdata/autoencoder.safetensors")
    model = seeded(Autoencoder([12, 64], blocks=1, attention=1, latent=6, code_width=6))
    latent = model.encode(first(g.between("image", 0, 1, 2, 9, 12, 3)))
    g.record("autoencoder", {"latent": last(latent), "image": last(model.decode(latent))}, model)
    g.save()


def quantisers() -> None:
    g = Golden("internal/tasks/autoencode/quantise/testdata/parity.safetensors")
    for case, model, mask_width in [
        ("learned", Quantiser(5, 7, 6, 0), 6),
        ("ema", Quantiser(5, 7, 6, 0, decay=0.8), 6),
        ("hypotheses", Quantiser(5, 7, 6, 4), 6),
        ("narrow", Quantiser(5, 7, 6, 4, second=False, decay=0.8, mask_width=3, smooth=True).eval(), 3),
    ]:
        results = seeded(model)(first(g.input("latent", 3, 4, 5, 5)), first_draw("hypotheses", 3, 4, mask_width) < 0.5)
        g.record(case, {name: last(x) if x.dim() else x for name, x in results.items()}, model)
    g.save()


def gan_losses() -> None:
    g = Golden("internal/tasks/autoencode/adversary/testdata/parity.safetensors")
    discriminator = seeded(Discriminator(4, 3))
    genuine, fake = (discriminator(first(g.between(name, 0, 1, 2, 32, 27, 3))) for name in ["genuine", "fake"])
    g.record("vanilla", {"fake": last(fake), "loss": (F.softplus(-genuine).mean() + F.softplus(fake).mean()) / 2}, discriminator)

    generator, discriminator = VQGAN(Autoencoder([6, 12], blocks=1, attention=0, latent=5, code_width=6), Quantiser(5, 7, 6, 4)), Discriminator(4, 1)
    both = seeded(nn.ModuleDict({"generator": generator, "discriminator": discriminator}))
    losses = generator.losses(
        discriminator, first(g.between("image", 0, 1, 2, 12, 10, 3)), first_draw("generator.quantiser.hypotheses", 2, 4, 6) < 0.5
    )
    g.record("both", dict(zip(["generator", "discriminator", "weight"], losses, strict=True)), both)
    g.save()


if __name__ == "__main__":
    autoencoder()
    quantisers()
    gan_losses()
