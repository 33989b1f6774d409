package depth_test

import (
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple"
	"github.com/stipple-ml/stipple/internal/testutil/scenes"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

// A ResNet cannot generalise within seconds, so it is scored on the frames that it saw. From video it never sees their depths.
func TestDepthIsLearnt(t *testing.T) {
	root := t.TempDir()
	scenes.Folder{Root: root, Train: 12, Height: 48, Width: 48}.Video()
	frames := filepath.Join(root, "train")
	shared := append(strings.Fields(`data.size=48,48 augment.flip=[] augment.jitter=false model.min_depth=1 model.max_depth=20
		train.steps=30 train.batch=4 optim.lr=7e-4 validate.every=0 eval.post_process=false log.previews=0`),
		"data.val.seen="+frames, "optim.groups=[{params: [depth.encoder.layer3, depth.encoder.layer4], freeze: true}]")
	for name, c := range map[string]struct {
		settings, metric string
		most             float64
	}{
		// Seeds give 0.20 to 0.23, and a constant depth 0.46. It is median-scaled, since SILog leaves the scale nearly free.
		"from depths": {"", "abs_rel_gt", 0.33},
		// Seeds give 0.29 to 0.30, and an untrained network 0.40.
		"from video": {"model.poses=known loss.supervised.weight=0 loss.reprojection.weight=1", "abs_rel", 0.34},
	} {
		t.Run(name, func(t *testing.T) {
			run := t.TempDir()
			Must(stipple.Train(t.Context(), stipple.Training{Source: root, Out: run, Settings: slices.Concat(shared, strings.Fields(c.settings))}))
			if got := LastMetric(run, "seen", c.metric); got > c.most {
				t.Errorf("%s is %.3f, want at most %v", c.metric, got, c.most)
			}
		})
	}
}
