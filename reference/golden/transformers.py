"""Writes what the PyTorch references for the transformers give, for packages model and nets."""

from networks.cellvit import CellViT
from networks.croco import CroCo, sinusoids
from networks.vit import Size, ViT
from testutil.parity import Golden, first, last, seeded


def crocos() -> None:
    g = Golden("internal/nets/testdata/croco.safetensors")
    for case, table, decoder in [("rotary", None, Size(16, 4, 2)), ("table", (3, 5), Size(16, 1, 1))]:
        model = seeded(CroCo(Size(24, 3, 2), decoder, 8, 3, table)).eval()
        images = [first(g.between(name, 0, 1, 2, 29, 60, 3)) for name in ("first", "second")]
        g.record(case, {"field": last(model(*images))}, model)
    g.record("sinusoids", {"table": sinusoids(3, 5, 16)}, gradients=False)
    g.save()


def vits() -> None:
    g = Golden("model/testdata/vit.safetensors")
    for family, depth, height, width in [("vit", 4, 224, 224), ("vit256", 4, 40, 250), ("dinov2", 4, 42, 30), ("sam", 5, 250, 470)]:
        model = seeded(ViT(family, Size(12, depth, 2)))
        maps, summary = model(first(g.between("image", 0, 1, 2, height, width, 3)))
        g.record(family, {"summary": summary, **{str(i): last(x) for i, x in enumerate(maps)}}, model)
    g.save()


def cellvits() -> None:
    g = Golden("internal/nets/testdata/cellvit.safetensors")
    for family, types, tissues, training in [("vit256", 3, 5, True), ("dinov2", 0, 0, False)]:
        model = seeded(CellViT(family, Size(12, 4, 2), 4, types, tissues)).train(training)
        maps, tissue = model(first(g.between("image", 0, 1, 2, 29, 32, 3)))
        g.record(family, {"maps": last(maps)} | ({"tissue": tissue} if tissues else {}), model, gradients=training)
    g.save()


if __name__ == "__main__":
    crocos()
    vits()
    cellvits()
