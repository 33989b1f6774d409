"""Writes what the PyTorch references for the segmentation networks give, for packages model and nets."""

from networks.quicknat import QuickNAT
from networks.resnet import ResNet, ResNetUNet
from testutil.parity import Golden, first, last, seeded


def resnets() -> None:
    g = Golden("model/testdata/resnet.safetensors")
    encoder = seeded(ResNet("resnet50", 2)).eval()
    g.record("resnet50", {str(i): last(x) for i, x in enumerate(encoder(first(g.input("image", 1, 33, 20, 2))))}, encoder, gradients=False)
    for case, channels, widths, training in [("colour", 3, [16, 8, 8], True), ("grey", 1, [8, 8, 8, 4, 4], False)]:
        model = seeded(ResNetUNet("resnet18", channels, widths, 3)).train(training)
        g.record(case, {"logits": last(model(first(g.between("image", 0, 1, 2, 37, 34, channels))))}, model, gradients=training)
    g.save()


def quicknats() -> None:
    g = Golden("internal/nets/testdata/quicknat.safetensors")
    for se, kernel, training in [("scse", 5, True), ("cse", 3, False), ("sse", 3, False), ("none", 5, False)]:
        model = seeded(QuickNAT(1, 3, 6, kernel, se, 0 if training else 0.2)).train(training)
        g.record(se, {"logits": last(model(first(g.input("image", 2, 31, 32, 1))))}, model, gradients=training)
    g.save()


if __name__ == "__main__":
    resnets()
    quicknats()
