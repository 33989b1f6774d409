package inference

import (
	"fmt"
	"image"
	"math"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/app/ready"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestTheReadyModelFindsNoNucleiInNoise(t *testing.T) {
	t.Chdir(t.TempDir())
	random := rand.New(rand.NewPCG(1, 2))
	for _, deviation := range []float64{0.5, 5, 300} {
		field := image.NewGray16(image.Rect(0, 0, 128, 128))
		for i := 0; i < len(field.Pix); i += 2 {
			v := uint16(math.Round(2000 + deviation*random.NormFloat64()))
			field.Pix[i], field.Pix[i+1] = uint8(v>>8), uint8(v)
		}
		Check(imageio.WritePNG(fmt.Sprintf("fields/%v.png", 10*deviation), field))
	}
	Check(Predict(t.Context(), Options{Model: "ready:nuclei", Inputs: []string{"fields"}, Out: "out"}))
	for _, row := range strings.Fields(string(Must(os.ReadFile("out/summary.csv"))))[1:] {
		if strings.Split(row, ",")[1] != "0" {
			t.Errorf("an empty field gave %s", row)
		}
	}
}

func TestTheReadyModelScoresAsItsCardSays(t *testing.T) {
	got := Must(Evaluate(t.Context(), Options{Model: "ready:nuclei", Inputs: []string{Data(t, "dsb2018_full")}})).Metrics["ap50"]
	if math.Abs(got-0.808) > 0.003 {
		t.Errorf("ap50 is %v", got)
	}
}

func TestTheReadyMatchersScoreAsTheirCardsSay(t *testing.T) {
	for _, card := range ready.Cards() {
		set, found := map[string]string{"stereo": "middlebury_stereo", "flow": "middlebury_flow"}[card.Task]
		if !found {
			continue
		}
		o := Options{Model: card.Name, Inputs: []string{Data(t, set)}}
		if card.Task == "stereo" {
			o.Overrides = []string{"data.scale=4"}
		}
		if got, want := Must(Evaluate(t.Context(), o)).Metrics, card.Scores[0]; math.Abs(got[want.Metric]/want.Value-1) > 0.01 {
			t.Errorf("%s has %s %v, and its card says %v", card.Name, want.Metric, got[want.Metric], want.Value)
		}
	}
}
