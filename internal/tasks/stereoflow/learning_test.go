package stereoflow_test

import (
	"strings"
	"testing"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/internal/testutil/scenes"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestThePyramidLearnsToMatchUnseenPairs(t *testing.T) {
	for task, c := range map[string]struct {
		write  func(scenes.Folder)
		metric string
		most   float64
	}{
		"stereo": {scenes.Folder.Stereo, "avgerr", 1.05}, // seeds give 0.6 to 0.8, and the best constant 1.4
		"flow":   {scenes.Folder.Flow, "epe", 3.1},       // seeds give 2.1 to 2.7, and no flow at all 3.6
	} {
		t.Run(task, func(t *testing.T) {
			root, run := t.TempDir(), t.TempDir()
			c.write(scenes.Folder{Root: root, Train: 8, Val: 8, Height: 32, Width: 48})
			settings := strings.Fields(`model.widths=8,16,16 model.hidden=16 data.crop=32,48 data.synthetic=0.9 data.largest=12
				train.steps=200 train.batch=4 optim.lr=0.01 validate.every=0 log.previews=0`)
			Must(stipple.Train(t.Context(), stipple.Training{Source: root, Out: run, Settings: settings}))
			if got := LastMetric(run, "val", c.metric); got > c.most {
				t.Errorf("%s is %.2f pixels, want at most %v", c.metric, got, c.most)
			}
		})
	}
}
