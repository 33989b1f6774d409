"""Writes what the PyTorch reference for the pyramid network gives, for package nets."""

from networks.pyramid import Pyramid
from testutil.parity import Golden, first, last, seeded


def main() -> None:
    g = Golden("internal/nets/testdata/pyramid.safetensors")
    for case, widths, reach, axes, training in [
        ("stereo", [6, 8, 36], 4, 1, True),
        ("flow", [6, 8, 10], 2, 2, True),
        ("predicting", [6, 8], 1, 2, False),
    ]:
        model = seeded(Pyramid(3, widths, 12, reach, axes)).train(training)
        for name, p in model.named_parameters():
            if ".choose." in name or name.endswith(".sharpness"):
                p.data /= 8  # a sharp softmax would magnify rounding at every level
        field, uncertainty, coarser = model(*(first(g.between(name, 0, 1, 2, 13, 22, 3)) for name in ["first", "second"]))
        g.record(case, {"field": last(field), "uncertainty": last(uncertainty), **{str(i): last(x) for i, x in enumerate(coarser)}}, model)
    g.save()


if __name__ == "__main__":
    main()
