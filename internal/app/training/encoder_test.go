package training

import (
	"bytes"
	"crypto/sha256"
	"fmt"
	"image"
	"image/color"
	"net/http"
	"net/http/httptest"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/format/checkpoint"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/nets/imported"
	"github.com/stipple-ml/stipple/internal/tasks"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

const commit = "0123456789abcdef0123456789abcdef01234567"

// photos writes colour images that are just large enough for a pretrained encoder.
func photos(t *testing.T) attempt {
	t.Chdir(t.TempDir())
	for i := range 5 {
		photo, labels := image.NewNRGBA(image.Rect(0, 0, 130, 128)), image.NewGray(image.Rect(0, 0, 130, 128))
		for k := range labels.Pix {
			x, y := k%130, k/130
			labels.Pix[k] = uint8((x + 9*i) / 30 % 3)
			photo.Set(x, y, color.NRGBA{100 * labels.Pix[k], uint8(y), uint8(x * y), 255})
		}
		Check(imageio.WritePNG(fmt.Sprintf("data/images/%d.png", i), photo))
		Check(imageio.WritePNG(fmt.Sprintf("data/labels/%d.png", i), labels))
	}
	return attempt{Options: Options{Source: "data", Out: "run", Overrides: strings.Fields("train.steps=2 train.batch=2 data.crop=56 log.previews=0")}}
}

// serveEncoder stands in for the Hub, with a tiny DINOv2 under every name. It returns its weights.
func serveEncoder(t *testing.T, a attempt) (checkpoint.Tensors, *httptest.Server) {
	a.Out = "donor"
	a.must(t, "model.encoder={family: dinov2, widths: 8, depths: 3}", "seed=1")
	tensors := Must(checkpoint.Read("donor/model.safetensors")).Tensors.WithPrefix("encoder.")
	var weights bytes.Buffer
	Check((&checkpoint.File{Tensors: tensors}).Encode(&weights))
	files := map[string][]byte{
		"model.safetensors": weights.Bytes(), "README.md": []byte("---\nlicense: apache-2.0\n---"),
		"config.json": []byte(`{"model_type": "dinov2", "hidden_size": 8, "num_hidden_layers": 3, "num_attention_heads": 1}`),
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		content := files[path.Base(r.URL.Path)]
		if content == nil {
			http.NotFound(w, r)
			return
		}
		w.Header().Set("X-Repo-Commit", commit)
		w.Header().Set("Etag", fmt.Sprintf(`"%x"`, sha256.Sum256(content)))
		http.ServeContent(w, r, "", time.Time{}, bytes.NewReader(content))
	}))
	t.Cleanup(server.Close)
	t.Setenv("HF_ENDPOINT", server.URL)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "")
	return tensors, server
}

func networkOf(run string) string { return Must(recipe.New(recipe.LoadSource(run, nil))).Model.Name() }

func TestThePlanStartsFromPinnedWeights(t *testing.T) {
	a := photos(t)
	served, server := serveEncoder(t, a)
	contains(t, a.must(t), "preset=standard", "model.name=encoder_decoder", "under the licence apache-2.0", "under encoder")
	contains(t, string(Must(os.ReadFile("run/config.yaml"))), "hf:facebook/dinov2-small@"+commit)
	trained := Must(checkpoint.Read("run/model.safetensors")).Tensors.WithPrefix("encoder.")
	for name, learns := range map[string]bool{"pos_embed": false, "blocks.1.attn.qkv.weight": false, "blocks.2.attn.qkv.weight": true} {
		if slices.Equal(trained[name].Values, served[name].Values) == learns {
			t.Errorf("whether %s learns is not %v", name, learns)
		}
	}

	for name, settings := range map[string][]string{"planned": nil, "given": {"model.pretrained=hf:facebook/dinov2-small"}} {
		b := a.elsewhere(t)
		b.until(1).must(t, settings...)
		if said := b.must(t, settings...); strings.Contains(said, "changed") || strings.Contains(said, "download") {
			t.Errorf("with %s weights, resuming says:\n%s", name, said)
		}
		SameRun(t, b.Out, "run")
	}

	server.Close()
	b := a.elsewhere(t)
	b.must(t)
	SameRun(t, b.Out, "run") // from the cache
	b = attempt{Options: Options{Source: "run/config.yaml"}}.elsewhere(t)
	b.must(t)
	SameRun(t, b.Out, "run")
	for _, start := range []string{"train.fine_tune=run", "model.pretrained=run/model.safetensors"} {
		b := a.elsewhere(t)
		if said := b.must(t, start); networkOf(b.Out) != "encoder_decoder" || strings.Contains(said, "missing") {
			t.Errorf("with %s:\n%s", start, said)
		}
	}

	t.Setenv("HF_HUB_CACHE", t.TempDir())
	contains(t, a.elsewhere(t).must(t), "training from scratch", "model.name=dynunet")
}

func TestThePlanLeavesAChosenNetworkAlone(t *testing.T) {
	a := photos(t)
	t.Setenv("HF_HUB_CACHE", t.TempDir())
	t.Setenv("HF_HUB_OFFLINE", "1")
	for setting, want := range map[string]string{
		"preset=quick": "unet", "model.dropout=0.1": "unet", "model=unet": "unet", "optim.groups=[{params: [encoder], lr: 0.1}]": "unet",
		"model.pretrained=none": "dynunet", "data.normalize=zscore": "dynunet",
	} {
		b := a.elsewhere(t)
		if said := b.must(t, setting); networkOf(b.Out) != want || strings.Contains(said, "dinov2") || (want == "unet") == strings.Contains(said, "augment.rotate") {
			t.Errorf("with %s:\n%s", setting, said)
		}
	}
}

func TestThePlanFineTunesTheReadyMatchers(t *testing.T) {
	for task, metric := range map[string]string{"stereo": "avgerr", "flow": "epe"} {
		root := filepath.Join(t.TempDir(), "data")
		Must(Must(recipe.FindKind(task)).Demo(root))
		errors := map[string]float64{}
		for setting, want := range map[string]string{"preset=standard": "recurrent", "preset=quick": "pyramid", "model.pretrained=none": "pyramid"} {
			a := attempt{Options: Options{Source: root}}.elsewhere(t)
			if said := a.must(t, setting, "train.steps=1", "train.batch=1", "log.previews=0"); networkOf(a.Out) != want {
				t.Errorf("%s with %s:\n%s", task, setting, said)
			}
			errors[want] = LastMetric(a.Out, "val", metric)
		}
		if errors["recurrent"] > errors["pyramid"]/3 {
			t.Errorf("after one update, %s has the errors %v", task, errors)
		}
	}
}

func TestWeightsMustFitTheirConfig(t *testing.T) {
	a := photos(t)
	served, _ := serveEncoder(t, a)
	var weights bytes.Buffer
	Check((&checkpoint.File{Tensors: served}).Encode(&weights))
	Write(filepath.Join("folder", "model.safetensors"), weights.String())
	for config, want := range map[string]string{
		`{"model_type": "dinov2", "hidden_size": 8, "num_hidden_layers": 4, "num_attention_heads": 1}`: "is for another network",
		`{"model_type": "swin"}`: `type "swin": export its features with stipple.save`,
	} {
		Write(filepath.Join("folder", "config.json"), config)
		_, err := a.elsewhere(t).try(t, "model.pretrained=folder")
		contains(t, fmt.Sprint(err), want)
	}
}

func TestEncodersTakeSlicesOfVolumes(t *testing.T) {
	a := photos(t)
	serveEncoder(t, a)
	Scans("scans", RAS, 3)
	for _, views := range []string{"null", "axial,coronal"} {
		b := attempt{Options: Options{Source: "scans"}}.elsewhere(t)
		contains(t, b.must(t, "model.pretrained=hf:a/b", "train.steps=1", "data.views="+views), "adapted to the input's channels")
		if yaml := string(Must(os.ReadFile(filepath.Join(b.Out, "config.yaml")))); strings.Contains(yaml, "mean:") {
			t.Errorf("z-scores are standardised again:\n%s", yaml)
		}
	}
}

func TestAnExportedEncoderTakesAHead(t *testing.T) {
	a := photos(t)
	file := Repository("internal/nets/imported/testdata/features.pt2")
	for _, head := range []string{"linear", "unet", "dpt"} {
		b := a.elsewhere(t)
		b.must(t, "model.file="+file, "model.head="+head, "model.width=8", "validate.metric=last")
		trained := Must(checkpoint.Read(filepath.Join(b.Out, "model.safetensors"))).Tensors.WithPrefix("encoder.")
		for name, start := range Must(imported.Open(file)).Weights() {
			if got := trained[name].Values; len(got) != len(start.Values) || slices.Equal(got, start.Values) {
				t.Errorf("under the head %s, %s went from %v to %v", head, name, start.Values, got)
			}
		}
	}
}

func TestBestTrainsLongerWhereATaskHasNoPresets(t *testing.T) {
	t.Chdir(t.TempDir())
	Must(Must(recipe.FindKind("autoencode")).Demo("data"))
	steps := map[string]int{}
	for _, preset := range []string{"standard", "best"} {
		a := attempt{Options: Options{Source: "data"}}.elsewhere(t)
		a.until(1).must(t, "task=autoencode", "model.widths=32", "data.crop=16", "train.batch=1", "log.previews=0", "preset="+preset)
		steps[preset] = *Must(recipe.New(recipe.LoadSource(a.Out, nil))).Train.Steps
	}
	if steps["best"] != tasks.BestIsLonger*steps["standard"] {
		t.Error(steps)
	}
}
