package training

import (
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"image"
	"image/png"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/graph"
	"github.com/stipple-ml/stipple/internal/app/inference"
	"github.com/stipple-ml/stipple/internal/app/platform"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/loader"
	"github.com/stipple-ml/stipple/internal/dataset/read"
	"github.com/stipple-ml/stipple/internal/format/imageio"
	"github.com/stipple-ml/stipple/internal/format/safetensors"
	"github.com/stipple-ml/stipple/internal/ir"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/tasks"
	"github.com/stipple-ml/stipple/internal/tasks/custom"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
	"github.com/stipple-ml/stipple/internal/train/program"
	"github.com/stipple-ml/stipple/nn"
	"github.com/stipple-ml/stipple/task"
)

// smallSettings make each task's demo quick.
var smallSettings = map[string]string{
	"segment":    "model.widths=4,4 data.crop=16",
	"nuclei":     "model.widths=4,4 data.crop=32",
	"stereo":     "model.widths=4,4 model.hidden=4 data.crop=16,32",
	"flow":       "model.widths=4,4 model.hidden=4 data.crop=16,32",
	"depth":      "data.size=34,60 data.crop=34 data.intrinsics=40",
	"autoencode": "model.widths=32 model.latent=4 model.codes=8 data.crop=24 train.steps=4",
	"shift":      "data.crop=16",
}

// trialValues are for the keys whose other values cannot be guessed (? is the guess). Settings after a value are those that it needs in order to act.
var trialValues = map[string]string{
	"data.mix": "[{root:\tdata}]", "data.val": "{other:\tdata}", "data.sample_weights": "weights.csv", "data.class_table": "classes.csv",
	"data.classes": "4", "data.remap": "{2:\t1}", "data.ignore": "2", "data.twins": "{1:\t2}", "data.unlisted": "ignore data.remap={0:\t0,1:\t1}",
	"data.regions": "{a:\t[1,2],b:\t[2]}", "data.ignore_first": "true data.ignore=1 data.remap={2:\t1}", "data.normalize_channels": "none,unit,minmax",
	"data.folds": "2", "data.fold": "1 data.folds=2", "data.val_fraction": "0.5 data.root=data/train",
	"data.axes": "ZYX", "data.channels": "1", "data.pick_channels": "0", "data.window": "0,100", "data.spacing": "2", "data.size": "40,48", "data.crop": "36,40",
	"data.views": "axial", "data.dims": "3", "data.textures": "squares/images", "data.tissues": "a,b", "data.largest": "3", "data.scenes": "plain", "data.magnification": "? predict.watershed=published",
	"data.intrinsics": "50 loss.reprojection.weight=1", "data.stride": "2 loss.reprojection.weight=1", "data.baseline": "1",

	"data.diameter": "40 predict.diameter=20", "data.rescale": "32", "predict.diameter": "32", "predict.min_size": "100", "predict.max_size": "32",
	"augment.empty": "0.9", "augment.hot_pixels": "1", "augment.invert": "1", "augment.tint": "1 data.pick_channels=0 data.channels=3",
	"augment.flip": "[]", "augment.recipe": "other", "augment.chance": "1 augment.noise=1", "augment.stain": "0.5 data.normalize=unit",

	"model.widths": "8,8,8", "model.pose_encoder": "resnet34 loss.reprojection.weight=1", "model.poses": "known loss.reprojection.weight=1",
	"model.second_codebook": "true model.hypotheses=2", "model.mask_width": "2 model.hypotheses=2", "model.smooth_l1": "true model.hypotheses=2",
	"model.hidden": "8", "model.attention": "1", "model.max_depth": "50",
	"loss.class_weights": "1,2,3", "loss.weights": "lpips.pth", "loss.perceptual": "resnet18", "loss.perceptual_weight": "2 loss.perceptual=resnet18",
	"loss.reprojection.decay": "0.5 loss.reprojection.weight=1", "loss.reprojection.ssim": "0.5 loss.reprojection.weight=1",
	"loss.reprojection.automask": "false loss.reprojection.weight=1", "loss.discriminator.layers": "1", "loss.start": "1",

	"predict.keep_largest": "foreground", "predict.min_component": "{foreground:\t9999}",
	"predict.hypotheses": "2", "predict.tile": "48", "predict.enlarge": "true predict.tile=72", "predict.overlap": "0.7 predict.tile=34", "predict.values": "7,5,9",
	"predict.flip_axes": "x,y predict.flip=true", "predict.calibration": "calib.txt", "eval.weights_file": "inception.pth",
	"predict.guide": "true predict.tile=48", "augment.erase": "1", "augment.flip_chance": "1", "eval.beta": "1 predict.tile=48", "eval.gamma": "1 predict.tile=48",
	"model.intrinsics": "learnt loss.reprojection.weight=1",
	"eval.weights":     "exponential predict.tile=48", "eval.min_depth": "4", "eval.max_depth": "4", "eval.radius": "0.01", "eval.tolerance": "30",

	"seed": "1", "train.steps": "3", "train.epochs": "1", "train.batch": "3", "train.accumulate": "2", "train.samples_per_epoch": "3",
	"train.drop_last": "true train.batch=3", "train.ema": "0.5", "train.ema_warmup": "false train.ema=0.5", "train.fine_tune": "base data.channels=3",
	"optim.betas": "0.5,0.5", "optim.no_decay": "[]", "optim.clip_value": "1e-9", "optim.clip_norm": "1e-9", "optim.freeze.from": "1", "optim.freeze.until": "1",
	"optim.momentum": "0.5 optim.name=sgd", "optim.nesterov": "true optim.name=sgd", "optim.alpha": "0.5 optim.name=rmsprop", "optim.centered": "true optim.name=rmsprop",
	"optim.schedule.cadence": "epoch", "optim.schedule.warmup": "3", "optim.schedule.min_lr": "0.002",
	"optim.schedule.period": "2 optim.schedule.name=step", "optim.schedule.gamma": "0.5 optim.schedule.name=step",
	"optim.schedule.power": "2 optim.schedule.name=polynomial", "optim.schedule.mult": "2 optim.schedule.name=restarts",
	"optim.schedule.patience":  "0 optim.schedule.name=plateau optim.schedule.threshold=0.9",
	"optim.schedule.threshold": "0.9 optim.schedule.name=plateau optim.schedule.patience=0 validate.metric=loss",
	"optim.schedule.cooldown":  "3 optim.schedule.name=plateau optim.schedule.patience=0 optim.schedule.threshold=0.9",
	"validate.every":           "2", "validate.start": "3", "validate.metric": "last", "validate.set": "train", "validate.mode": "max validate.metric=loss",
	"validate.patience": "1 validate.min_delta=1", "validate.min_delta": "1 validate.patience=2 validate.metric=loss",
	"checkpoint.every": "1 validate.every=0", "checkpoint.keep": "1 checkpoint.every=1", "log.every": "1 validate.every=0", "log.window": "1",
	"log.previews": "1", "log.mlflow.experiment": "other",
}

// testedApart are the keys that need a machine, a service or files of a special kind. This test does not try them.
var testedApart = strings.Fields(`task preset engine device precision threads instruction_set libtorch tf32 gpu libmpi mpi_cuda mpi_timeout custom
	data.root data.manifest data.mix.0 data.cache_mb data.prefetch data.palette data.align data.outside data.modalities data.balance data.group
	data.stains data.diameter_range predict.join
	model.pose_file train.max_time train.recompute train.sync_bn train.non_finite optim.groups log.mlflow.url
	predict.colours predict.format predict.occlusion predict.average predict.region predict.region_side predict.blank eval.subpixels eval.features`)

var refusal = regexp.MustCompile(`has no effect|do(es)? not apply|cannot (have|mirror)|would (take|bend)|needs a model|for this task|` +
	`where a volume is expected|slices of volumes|which is for predictions of a crop|codes cannot be averaged|must be unit or minmax|nothing to train`)

// shift is a registered task, with a target that not every change of geometry suits.
type shift struct{}

func (shift) Targets() map[string]data.Kind { return map[string]data.Kind{"disparity": data.Disparity} }

func (shift) Task() *task.Task {
	return &task.Task{
		Inputs: []string{"left", "right"},
		Forward: func(s nn.Scope, in task.Nodes) task.Nodes {
			return task.Nodes{"disparity": nn.Conv{Out: 1, Size: 3, Pad: 1}.Apply(s, graph.Concat(-1, in["left"], in["right"]))}
		},
		Objectives: []task.Objective{{Loss: func(p task.Pass) []task.Term {
			return []task.Term{{Sum: graph.Mean(graph.Abs(p.Outputs["disparity"]))}}
		}}},
	}
}

func init() { custom.Tasks.Add("shift", shift{}) }

// TestEveryKeyActsOrIsRefused gives each key of each task another value. That must change the batches, the
// traced update, the predictions, the metrics or the run folder, or else be refused or warned of by name.
func TestEveryKeyActsOrIsRefused(t *testing.T) {
	var keys []string
	for _, name := range recipe.Tasks() {
		keys = append(keys, Must(recipe.FromSettings("task="+name)).Keys()...)
	}
	keys = append(slices.Compact(slices.Sorted(slices.Values(keys))), "data.mix")
	for _, name := range append(recipe.Tasks(), "shift") {
		t.Run(name, func(t *testing.T) {
			trials := newTrials(t, name)
			own := Must(recipe.New(recipe.LoadSource("base", nil)))
			for _, key := range keys {
				ofTheLoop := config.Within(key, "seed", "train", "optim", "validate", "checkpoint", "log") // which knows no task
				ofAnotherModel := config.Within(key, "model", "loss", "eval") && !own.Uses(key)
				alreadyOff := name == "shift" && key == "predict.previews" // it has no Preview
				if !config.Within(key, testedApart...) && !ofAnotherModel && !alreadyOff && (!ofTheLoop || name == "segment") {
					trials.try(own, key, ofTheLoop)
				}
			}
		})
	}
}

type trials struct {
	*testing.T
	base []string
	seen map[string]string // fingerprints, by what they are of
}

func newTrials(t *testing.T, name string) *trials {
	t.Chdir(t.TempDir())
	Must(Must(recipe.FindKind(strings.Replace(name, "shift", "stereo", 1))).Demo("data"))
	for _, path := range Must(filepath.Glob("data/*/*/synthetic-*")) {
		if !regexp.MustCompile(`train.*-0[0-3]|val.*-(0[01]|52)`).MatchString(path) {
			Check(os.Remove(path))
		} else {
			keepCorner(path)
		}
	}
	Check(errors.Join(os.RemoveAll("data/train/intrinsics.txt"), os.RemoveAll("data/val/intrinsics.txt")))
	Write("data/train/poses.txt", strings.Repeat("0 0 0 0 0 0 0 1\n", 4))
	Write("data/val/poses.txt", strings.Repeat("0 0 0 0 0 0 0 1\n", 1))
	Squares("squares", 5)
	Write("weights.csv", "synthetic-00,0\n")
	Write("classes.csv", "name,value\nbackground,0\ncell,1\ncell,2\n")
	Write("calib.txt", "cam0=[100 0 30; 0 100 20; 0 0 1]\ncam1=[100 0 30; 0 100 20; 0 0 1]\ndoffs=0\nbaseline=100\nwidth=60\nheight=40\n")
	settings := fmt.Sprint("task=", name, " engine=native threads=1 train.batch=2 train.steps=4 ", smallSettings[name])
	tr := &trials{t, strings.Fields(settings), map[string]string{}}
	learn := map[string]string{"segment": "train.steps=80 optim.lr=0.03 data.crop=32", "nuclei": "train.steps=60 optim.lr=0.05"}[name] // to find something
	Must(Train(t.Context(), Options{
		Source: "data", Out: "base", Overrides: slices.Concat(tr.base, strings.Fields("train.steps=1 log.previews=0 validate.every=0 "+learn)),
	}))
	return tr
}

// keepCorner crops a file to 60×40.
func keepCorner(path string) {
	if filepath.Ext(path) != ".png" {
		r := Must(Must(imageio.Open(path)).Decode()).Raster()
		s := data.Sample{Fields: map[string]data.Field{"": {Shape: r.Shape, Values: r.Values}}}
		Check(tasks.WriteField(path, data.Crop(s, []int{0, 0}, []int{40, 60}).Fields[""]))
		return
	}
	whole := Must(png.Decode(bytes.NewReader(Must(os.ReadFile(path)))))
	Check(imageio.WritePNG(path, whole.(interface {
		SubImage(image.Rectangle) image.Image
	}).SubImage(image.Rect(0, 0, 60, 40))))
}

func (tr *trials) try(own *recipe.Recipe, key string, ofTheLoop bool) {
	value, needs := guessValue(own, key), []string(nil)
	if words := strings.Split(trialValues[key], " "); words[0] != "" {
		value, needs = strings.Replace(words[0], "?", value, 1), words[1:]
	}
	probes := []func([]string) (string, error){tr.update}
	switch {
	case ofTheLoop:
		probes[0] = tr.runFolder
	case config.Within(key, "predict", "eval"):
		probes[0] = tr.evaluation
	case key == "data.magnification" || key == "data.diameter":
		probes = append(probes, tr.evaluation)
	}
	if !own.Uses(key) {
		needs = nil
	}
	for i, probe := range probes {
		id := fmt.Sprint(ofTheLoop, config.Within(key, "predict", "eval"), i, needs)
		got, err := probe(append(slices.Clip(needs), key+"="+value))
		if errors.Is(err, fault.ErrInput) && refusal.MatchString(err.Error()) || strings.Contains(got, key+" has no effect") {
			return
		} else if err != nil {
			tr.Errorf("%s=%s: %v", key, value, err)
			return
		}
		if tr.seen[id] == "" {
			tr.seen[id], _ = probe(needs) // an error is an effect too
		}
		if got != tr.seen[id] {
			return
		}
	}
	tr.Errorf("%s=%s is accepted, and does nothing", key, value)
}

// guessValue gives another choice, or else a number that most keys take.
func guessValue(r *recipe.Recipe, key string) string {
	current := ""
	for _, s := range r.Settings() {
		if s.Key == key {
			current = strings.Trim(s.Value, `"`)
		}
	}
	candidates := r.Choices(key)
	if len(candidates) == 0 {
		candidates = []string{"0.25", "0.4", "2", "3", "32"}
	}
	for _, value := range candidates {
		if _, err := recipe.FromSettings("task="+r.Task, key+"="+value); err == nil && value != current {
			return value
		}
	}
	return candidates[0]
}

// update is a fingerprint of the split, the first batches and the traced losses, followed by any warning of an idle key. It runs no engine.
func (tr *trials) update(settings []string) (string, error) {
	j := &job{options: Options{Source: "data", Overrides: slices.Concat(tr.base, settings)}, Platform: &platform.Platform{}}
	if err := j.readRecipe(); err != nil {
		return "", err
	}
	if err := j.findData(tr.Context()); err != nil {
		return "", err
	}
	t, err := j.BuildTask()
	if err != nil {
		return "", err
	}
	batches, err := j.newLoader(t, read.NewReader(&j.Data, j.Kind.Schema, 64).Training(j.sets.Train.Entries))
	if err != nil {
		return "", err
	}
	hash := sha256.New()
	fmt.Fprint(hash, inventory.Digests(j.sets), batches.PerEpoch())
	next, stop := batches.Stream(loader.Position{})
	defer stop()
	var feed program.Feed
	for range 6 {
		feed = Must(next()).MicroBatches[0].Fields
		for _, name := range slices.Sorted(maps.Keys(feed)) {
			Check(safetensors.WriteFloats(hash, feed[name].Values))
		}
	}
	b, totals := &program.Builder{Task: t}, task.Nodes{}
	b.Trains = func(string) bool { return true }
	pass := b.Forward(feed)
	for i, objective := range t.Objectives {
		fmt.Fprint(hash, objective.Start)
		b.Terms(pass, i, totals)
	}
	for _, v := range b.Variables {
		totals["variable "+v.Name] = ir.Wrap[graph.Node](v.Node)
	}
	for _, n := range recipe.Nodes(totals) {
		fmt.Fprint(hash, n.Op, n.Shape, n.Attr)
		for _, input := range n.Inputs {
			fmt.Fprint(hash, input.ID)
		}
	}
	return fmt.Sprintf("%x%s", hash.Sum(nil), slices.DeleteFunc(j.sets.Notes, func(note string) bool { return !refusal.MatchString(note) })), nil
}

// evaluation is a fingerprint of the base model's results and metrics.
func (tr *trials) evaluation(settings []string) (string, error) {
	out := tr.TempDir()
	e, err := inference.Evaluate(tr.Context(), inference.Options{Model: "base", Inputs: []string{"data"}, Overrides: settings, Out: out})
	if err != nil {
		return "", err
	}
	return fmt.Sprint(e.Metrics, contents(out, regexp.MustCompile(``))), nil
}

// runFolder is a fingerprint of a whole run, without what repeats its config or depends on the time.
func (tr *trials) runFolder(settings []string) (string, error) {
	out := tr.TempDir()
	_, err := Train(tr.Context(), Options{Source: "squares", Out: out, Overrides: slices.Concat(tr.base, []string{"log.previews=0"}, settings)})
	if err != nil {
		return "", err
	}
	weights, _, err := recipe.ReadWeights(tr.Context(), out, tr.Logf)
	events := Must(filepath.Glob(filepath.Join(out, "events.*")))
	size := 0
	for _, path := range events {
		size += len(Must(os.ReadFile(path)))
	}
	return fmt.Sprint(weights, Rows(out), steps(out), size, contents(out, regexp.MustCompile(`\.png$`))), err
}

func contents(dir string, names *regexp.Regexp) map[string][32]byte {
	sums := map[string][32]byte{}
	Check(fs.WalkDir(os.DirFS(dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err == nil && !entry.IsDir() && names.MatchString(name) {
			sums[name] = sha256.Sum256(Must(os.ReadFile(filepath.Join(dir, name))))
		}
		return err
	}))
	return sums
}
