package inference

import (
	"context"
	"encoding/json"
	"math"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/stipple-ml/stipple/data"
	"github.com/stipple-ml/stipple/internal/app/recipe"
	"github.com/stipple-ml/stipple/internal/base/atomicfile"
	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/cluster"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset"
	"github.com/stipple-ml/stipple/internal/dataset/find"
	"github.com/stipple-ml/stipple/internal/dataset/survey"
	"github.com/stipple-ml/stipple/internal/ir/tensor"
	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/inventory"
	"github.com/stipple-ml/stipple/internal/runlog/report"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
	"github.com/stipple-ml/stipple/internal/runlog/viewer"
	"github.com/stipple-ml/stipple/internal/train/evaluate"
	"github.com/stipple-ml/stipple/task"
)

// A source says how a folder of results came about, so that the viewer can predict them again.
type source struct {
	Model       string   `json:"model"`
	Inputs      []string `json:"inputs"`
	Overrides   []string `json:"settings"`
	Labelled    bool     `json:"labelled"`
	Fingerprint string   `json:"fingerprint"`
}

func recordSource(o Options, models []*Model, labelled bool) error {
	absolute := func(paths []string) (full []string) {
		for _, path := range paths {
			if made, err := filepath.Abs(path); err == nil && !recipe.Published(path) {
				path = made
			}
			full = append(full, path)
		}
		return full
	}
	specs := []string{o.Model}
	if !recipe.Exists(o.Model) {
		specs = strings.Split(o.Model, ",")
	}
	text, err := json.Marshal(source{strings.Join(absolute(specs), ","), absolute(o.Inputs), o.Overrides, labelled, fingerprint(models)})
	if err != nil || o.Out == "" {
		return err
	}
	return atomicfile.Publish(filepath.Join(o.Out, runfolder.Source), atomicfile.Text(string(text)))
}

// An Inspector implements [report.Inspector]. It runs on the CPU, so that it takes nothing from a GPU that is training.
type Inspector struct {
	mutex    sync.Mutex
	sessions []*session // the most recent last
}

// A session is a query's models, and where its samples are.
type session struct {
	report.Query
	models   []*Model
	own      heldOuts
	finder   *find.Finder
	labelled bool
	names    []string
	entries  map[string][]*dataset.Entry // by name; sets of a run may share one
	digests  map[string]string           // by name, of a run's samples
}

var onCPU = []string{"engine=native", "device=cpu"}

func silent(string, ...any) {}

// Close frees the models.
func (in *Inspector) Close() {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	for _, s := range in.sessions {
		s.models[0].Engine.Close()
	}
	in.sessions = nil
}

func (in *Inspector) session(ctx context.Context, q report.Query) (s *session, err error) {
	const kept = 3
	if i := slices.IndexFunc(in.sessions, func(s *session) bool { return s.Query == q }); i >= 0 {
		s = in.sessions[i]
		in.sessions = append(slices.Delete(in.sessions, i, i+1), s)
		return s, nil
	}
	s = &session{Query: q, entries: map[string][]*dataset.Entry{}}
	if q.Weights == "" {
		err = s.openResults(ctx)
	} else {
		err = s.openRun(ctx)
	}
	if err != nil {
		if s.models != nil {
			s.models[0].Engine.Close()
		}
		return nil, err
	}
	if len(in.sessions) == kept {
		in.sessions[0].models[0].Engine.Close()
		in.sessions = in.sessions[1:]
	}
	in.sessions = append(in.sessions, s)
	return s, nil
}

func (s *session) openRun(ctx context.Context) (err error) {
	s.models, _, err = loadMembers(ctx, recipe.Ensemble{Members: []string{s.Weights}}, onCPU, silent)
	if err != nil {
		return err
	}
	h := &heldOut{}
	h.recipe, err = recipe.New(recipe.LoadSource(s.Folder, nil))
	if err != nil {
		return err
	}
	s.finder, s.labelled, s.digests = s.models[0].finder(s.models[0].Kind.Schema), true, map[string]string{}
	candidates, notes := h.candidates(s.finder)
	if len(candidates) == 0 {
		return fault.Input("the run's data cannot be found%s", strings.Join(append([]string{""}, notes...), ": "))
	}
	for _, e := range candidates {
		s.entries[e.ID] = append(s.entries[e.ID], e)
	}
	samples, _ := inventory.Read(filepath.Join(s.Folder, runfolder.Data)) // whatever is left of it
	for _, sample := range samples.In(s.Set) {
		s.names, s.digests[sample.ID] = append(s.names, sample.ID), sample.Digest
	}
	return nil
}

func (s *session) openResults(ctx context.Context) error {
	var from source
	text, err := history.Folder(s.Folder).Read(runfolder.Source)
	if err == nil {
		err = json.Unmarshal(text, &from)
	}
	if err != nil {
		return fault.Input("cannot tell where the results in %s came from: %w", s.Folder, err)
	}
	o := Options{Model: from.Model, Inputs: from.Inputs, Overrides: from.Overrides, Out: s.Folder}
	ensemble, err := recipe.ReadEnsemble(o.Model)
	if err == nil && len(o.Inputs) == 0 {
		s.own, err = openHeldOuts(&o, ensemble.Members)
	}
	if err == nil {
		s.models, _, err = loadMembers(ctx, ensemble, append(o.Overrides, onCPU...), silent)
	}
	if err != nil {
		return err
	} else if fingerprint(s.models) != from.Fingerprint {
		return fault.Input("%s has changed since these results were written: write them again", from.Model)
	}
	var entries []*dataset.Entry
	m := s.models[0]
	s.labelled = from.Labelled
	if s.labelled {
		s.finder = m.finder(m.Kind.Schema)
		entries, _, err = m.listLabelled(ctx, cluster.World{}, s.finder, o, ensemble.Members, s.own, silent)
	} else {
		s.finder = m.finder(m.Kind.Schema.Inputs())
		entries, err = listInputs(s.finder, o, m.Data.Root, silent)
	}
	for _, e := range entries {
		s.names, s.entries[e.ID] = append(s.names, e.ID), []*dataset.Entry{e}
	}
	return err
}

// Names implements [report.Inspector].
func (in *Inspector) Names(ctx context.Context, q report.Query) (names []string, labelled bool, err error) {
	in.mutex.Lock()
	defer in.mutex.Unlock()
	s, err := in.session(ctx, q)
	if err != nil {
		return nil, false, err
	}
	return s.names, s.labelled, nil
}

// entry finds a sample by its name, and among several of that name by its content.
func (s *session) entry(ctx context.Context, name string) (*dataset.Entry, error) {
	found := s.entries[name]
	if !slices.Contains(s.names, name) || len(found) == 0 {
		return nil, fault.Input("%s is not among the samples of %s, or its files have moved", name, s.Folder)
	}
	if s.digests == nil {
		return found[0], nil
	}
	if err := survey.Run(ctx, cluster.World{}, s.finder.Schema, found, &s.models[0].Data); err != nil {
		return nil, err
	}
	i := slices.IndexFunc(found, func(e *dataset.Entry) bool { return e.Digest == s.digests[name] })
	if i < 0 && len(found) > 1 {
		return nil, fault.Input("several samples are named %s, and the run's has changed", name)
	}
	return found[max(i, 0)], nil
}

// Predict implements [report.Inspector].
func (in *Inspector) Predict(ctx context.Context, q report.Query, name string) (subject viewer.Subject, err error) {
	const mostPixels = 1 << 27
	in.mutex.Lock()
	defer in.mutex.Unlock()
	s, err := in.session(ctx, q)
	if err != nil {
		return subject, err
	}
	e, err := s.entry(ctx, name)
	if err != nil {
		return subject, err
	}
	models := s.own.validating(e, s.models)
	job, c, err := newJob(models, s.finder.Schema, e)
	defer finishCases(job)
	if err != nil {
		return subject, err
	}
	if _, space := c.Grid(); tensor.Volume(space) > mostPixels {
		return subject, fault.Input("%s has over %d million pixels, too many for the viewer: look at its preview, or open its results in QuPath or Fiji", name, mostPixels>>20)
	}
	m, sample := models[0], c.Sample()
	var prediction data.Sample
	var losses task.Totals
	if s.labelled {
		v := evaluate.Variant{Predictor: m.Predictor, Flip: job.Flip, MCSamples: job.MCSamples, Others: job.Members[1:]}
		prediction, losses, err = v.Predict(ctx, sample, config.Clock{Step: math.MaxInt32})
	} else {
		prediction, err = job.Prediction(ctx)
	}
	if err != nil {
		return subject, err
	}
	subject = m.Subject(sample, prediction, c.Origin.Array.Placement())
	subject.Score = m.Score(m.Task, sample, prediction, losses)
	subject.Name = name
	return subject, nil
}
