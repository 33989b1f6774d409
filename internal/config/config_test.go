package config

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

type network struct {
	Widths []int `key:"widths" min:"1"`
}

func load(t testing.TB, text string, overrides ...string) (*Config, error) {
	path := filepath.Join(t.TempDir(), "c.yaml")
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	c, err := Load(path, overrides...)
	if err == nil {
		_, err = c.ModelName("unet")
	}
	if err == nil {
		err = c.Claim(Claims{Model: &network{Widths: []int{1}}})
	}
	return c, err
}

func TestMistakesNameTheKeyAndTheFix(t *testing.T) {
	for _, c := range []struct{ text, override, want string }{
		{"seed: 1\ntrain:\n  setps: 3", "", `c.yaml:3: unknown key "train.setps": did you mean "train.steps"?`},
		{"train:\n  batch_size: 3", "", `did you mean "train.batch"?`},
		{"train: {lr: 3}", "", `c.yaml:1: unknown key "train.lr": did you mean "optim.lr"?`},
		{"train.steps: 3", "", "nest the parts"},
		{"\nmodel: {width: [3]}", "", `c.yaml:2: unknown key "model.width": did you mean "model.widths"?`},
		{"model: {name: vnet}", "", `model.name is "vnet", which this program lacks: it has unet`},
		{"", "optim.lrr=1", `command line: unknown key "optim.lrr": did you mean "optim.lr"?`},
		{"", "train.batch=0", `train.batch must be at least 1, not "0"`},
		{"", "train.batch=2.5", "must be a whole number"},
		{"", "optim.lr=nan", "optim.lr must be a number"},
		{"", "train=3", "train must be a section"},
		{"", "validate.every=often", "2epochs"},
		{"", "train.max_time=60", "must be a time"},
		{"", "data.crop=[1,2", "data.crop"},
		{"", "data.classes=a,b,a", `names "a" twice`},
		{"", "data.val.train=x", "needs another name"},
		{"optim: {groups: [{params: a}]}", "optim.groups.1.lr=1", "command line: optim.groups has no item 1"},
		{"", "optim.schedule.min_lr=1", "above the learning rate"},
		{"validate: {every: 0, patience: 1}", "", "needs a validate.every"},
		{"", "steps", "write key=value"},
		{"train: {steps: 1, epochs: 2}", "", "both given"},
		{"optim: {name: adam, momentum: 0.9}", "", "optim.momentum does not apply to the adam optimiser"},
		{"optim:\n  groups:\n  - params: [a]\n    schedule: {name: cosine, gamma: 0.5}", "", "c.yaml:4: optim.groups.0.schedule.gamma does not apply"},
		{"optim: {no_decay: [*.bias]}", "", "in quotes"},
		{"seed: 1\nseed: 2", "", "c.yaml:2: not valid YAML"},
		{"just words", "", "is not a config"},
		{strings.Repeat("[", 5000), "", "too large"},
	} {
		_, err := load(t, c.text, strings.Fields(c.override)...)
		if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%.40q %s: got %v, want %s", c.text, c.override, err, c.want)
		}
	}
}

const everything = "\ufeff# comment\r\n" + `
data:
  root: "my data #1"
  classes: [background, "=1+1", "no", "a: b", "日本 \"x\"\n"]
  remap: {255: 1}
  mix: [{root: more, repeat: 3}]
  val: {a: x, b: /y}
augment: {flip: []}
model: {widths: [4, 8]}
train: {epochs: 3, max_time: 1h30m}
optim:
  lr: 3e-4
  no_decay: []
  schedule: &slow {name: step, period: 2epochs}
  groups:
    - {params: [encoder], freeze: true}
    - {params: ["*.bias"], name: sgd, freeze: {until: 10%}, schedule: *slow}
    - {params: head, lr: 1, schedule: constant}
`

func TestResolvedTextGivesTheSameConfig(t *testing.T) {
	c, err := load(t, everything)
	if err != nil {
		t.Fatal(err)
	}
	again, err := load(t, c.YAML(nil))
	if err != nil || again.YAML(nil) != c.YAML(nil) {
		t.Fatalf("%v\n%s", err, c.YAML(nil))
	}
	if again.Data.Classes[4] != "日本 \"x\"\n" || len(again.Augment.Flip)+len(again.Optim.NoDecay) != 0 || again.Optim.Groups[0].Freeze == nil {
		t.Error(again.YAML(nil))
	}
}

func TestGroupsInherit(t *testing.T) {
	c, err := load(t, everything, "optim.lr=0.5", "optim.groups.2.lr=2")
	if err != nil {
		t.Fatal(err)
	}
	g := c.Optim.Resolved()
	if *g[0].LR != 0.5 || *g[0].Schedule.Name != "step" || *g[1].Momentum != 0.9 || g[1].Betas != nil ||
		*g[2].LR != 2 || g[2].Schedule.Period != nil || g[3].Freeze != nil {
		t.Error(c.YAML(nil))
	}
}

func TestPathsAndLengths(t *testing.T) {
	c, err := load(t, everything, "train.steps=7", "train.fine_tune=old", "data.crop=8,16")
	if err != nil {
		t.Fatal(err)
	}
	here, _ := os.Getwd()
	if filepath.Dir(c.Data.Root) == here || filepath.Base(c.Data.Root) != "my data #1" || c.Train.FineTune != filepath.Join(here, "old") {
		t.Errorf("paths are %s and %s", c.Data.Root, c.Train.FineTune)
	}
	if c.Train.Epochs != nil || *c.Train.Steps != 7 || c.Data.Crop[1] != 16 {
		t.Error(c.YAML(nil))
	}
}

func TestIntervalsFallDue(t *testing.T) {
	at := func(step int) Clock {
		return Clock{Step: step, Epoch: float64(step) / 10, Seconds: 2 * float64(step), PerEpoch: 10, Length: 40}
	}
	for text, every := range map[string]int{"7": 7, "2epochs": 20, "0.3 epochs": 3, "10s": 5, "10%": 4} {
		var i Interval
		if err := i.UnmarshalText([]byte(text)); err != nil {
			t.Fatal(err)
		}
		for step := 1; step <= 4000; step++ {
			if at(step).Due(i, at(step-1)) != (step%every == 0) || at(step).Updates(i) != float64(every) {
				t.Fatalf("%s at step %d", text, step)
			}
		}
	}
}

func FuzzParse(f *testing.F) {
	f.Add(everything, "optim.groups.1.lr=[1]")
	f.Fuzz(func(t *testing.T, text, override string) {
		if _, err := Parse("fuzz", text, override); err != nil && !errors.Is(err, fault.ErrInput) {
			t.Fatal(err)
		}
	})
}

func TestOverridingAScheduleKeepsWhatStillApplies(t *testing.T) {
	c := testenv.Must(load(t, "optim: {schedule: polynomial}", "optim.schedule.warmup=2"))
	if s := c.Optim.Schedule; *s.Name != "polynomial" || s.Warmup.Amount != 2 {
		t.Error(c.YAML(nil))
	}
	c = testenv.Must(load(t, c.YAML(nil), "optim.schedule.name=constant", "optim.name=sgd", "optim.freeze=false"))
	if s := c.Optim.Schedule; s.Power != nil || s.Warmup.Amount != 2 || c.Optim.Betas != nil || c.Optim.Freeze.Until.Amount != 0 {
		t.Error(c.YAML(nil))
	}
}

func TestAUsersKeysMayHaveAnyWholeType(t *testing.T) {
	type part struct {
		Count int64 `key:"count"`
		Level uint8 `key:"level"`
	}
	var got part
	err := testenv.Must(Parse("test", "model: {count: -3, level: 255}")).Claim(Claims{Model: &got})
	if err != nil || got != (part{-3, 255}) {
		t.Errorf("%+v, %v", got, err)
	}
	for _, setting := range []string{"model.level=256", "model.level=-1", "model.count=1.5"} {
		if err := testenv.Must(Parse("test", "", setting)).Claim(Claims{Model: &got}); !errors.Is(err, fault.ErrInput) {
			t.Errorf("%s: %v", setting, err)
		}
	}
}

type ownData struct {
	Radius float64 `key:"radius" min:"0" traits:"stored"`
	Stride int     `key:"stride" traits:"training"`
}

func TestATaskClaimsKeysInSharedSections(t *testing.T) {
	c, own := testenv.Must(Parse("test", "data: {radius: 2, crop: 8, largest: 3, balance: 0}", "augment.rotate=5", "augment.flip=y")), &ownData{}
	testenv.Check(c.Claim(Claims{Data: own}))
	c.Use("augment.flip")
	c.Suggest("data.stride", 4)
	if *own != (ownData{2, 4}) || c.Data.Crop[0] != 8 {
		t.Errorf("%+v", own)
	}
	if stored := c.ModelYAML(); !strings.Contains(stored, "  radius: 2\n") || strings.Contains(stored, "stride") {
		t.Error(stored)
	}
	if got := c.Unused(); !slices.Equal(got, []string{"data.largest", "augment.rotate"}) {
		t.Error(got)
	}
}

func TestADataKeyMustSayWhetherModelsStoreIt(t *testing.T) {
	defer func() {
		if message := fmt.Sprint(recover()); !strings.Contains(message, "data.forgotten") {
			t.Error(message)
		}
	}()
	testenv.Check(testenv.Must(Parse("test", "")).Claim(Claims{Data: &struct {
		Forgotten int `key:"forgotten"`
	}{}}))
}
