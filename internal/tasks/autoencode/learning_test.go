package autoencode_test

import (
	"strings"
	"testing"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/internal/testutil/scenes"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestTheAutoencoderLearnsToReconstructUnseenImages(t *testing.T) {
	root, run := t.TempDir(), t.TempDir()
	scenes.Folder{Root: root, Train: 16, Val: 4, Height: 32, Width: 32}.Photos()
	settings := strings.Fields(`task=autoencode model.widths=16,16 model.codes=64 data.crop=16 loss.start=100 loss.discriminator.width=8
		train.steps=150 train.batch=4 optim.lr=0.005 validate.every=0 log.previews=0`)
	Must(stipple.Train(t.Context(), stipple.Training{Source: root, Out: run, Settings: settings}))
	const least = 19.5 // seeds give 21.5, and an untrained network 15
	if got := LastMetric(run, "val", "psnr"); got < least {
		t.Errorf("psnr is %.1f dB, want at least %v", got, least)
	}
}
