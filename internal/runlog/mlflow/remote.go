package mlflow

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io/fs"
	"maps"
	"net/url"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/stipple-ml/stipple/internal/runlog/history"
	"github.com/stipple-ml/stipple/internal/runlog/runfolder"
)

// idTag holds the id from run.json, by which a resumed run finds itself.
const idTag = "stipple.id"

// maxMetrics is the server's limit on a batch.
const maxMetrics = 1000

// deleted is the lifecycle stage of what is in the server's bin.
const deleted = "deleted"

// A remote is a run on the server, and what it is known to have.
type remote struct {
	*client
	folder           history.Folder
	id, experimentID string
	started          int64  // in milliseconds
	artifacts        string // their path, or "" if the server does not store them itself
	replaces         string // the id of a deleted run that this one was created in place of

	steps    map[string]int // the latest of each metric
	previews map[string]bool
	read     int64   // bytes of metrics.jsonl
	seconds  float64 // of training, at that row
}

type pair struct {
	Key   string `json:"key"`
	Value string `json:"value"`
}

type metric struct {
	Key       string  `json:"key"`
	Value     float64 `json:"value"`
	Step      int     `json:"step"`
	Timestamp int64   `json:"timestamp"`
}

type serverRun struct {
	Info struct {
		ID        string `json:"run_id"`
		Started   int64  `json:"start_time"`
		Artifacts string `json:"artifact_uri"`
		Stage     string `json:"lifecycle_stage"`
	}
	Data struct {
		Metrics      []metric
		Params, Tags []pair
	}
}

// connect finds or creates the run, and sends its settings.
func connect(ctx context.Context, c *client, experiment, id string, folder history.Folder) (*remote, error) {
	r := &remote{client: c, folder: folder, steps: map[string]int{}, previews: map[string]bool{}}
	if err := r.findExperiment(ctx, experiment); err != nil {
		return nil, err
	}
	run, err := r.findRun(ctx, id)
	if err != nil {
		return nil, err
	}
	r.id, r.started = run.Info.ID, run.Info.Started
	for _, m := range run.Data.Metrics {
		r.steps[m.Key] = m.Step
	}
	if location, err := url.Parse(run.Info.Artifacts); err == nil && location.Scheme == "mlflow-artifacts" {
		r.artifacts = location.Path
		var listing struct{ Files []struct{ Path string } }
		if err := r.get(ctx, "artifacts/list", url.Values{"run_id": {r.id}, "path": {runfolder.Previews}}, &listing); err != nil {
			return nil, err
		}
		for _, file := range listing.Files {
			r.previews[file.Path] = true
		}
	}
	return r, r.sendSettings(ctx, run)
}

func (r *remote) findExperiment(ctx context.Context, name string) error {
	type identified struct {
		ID    string `json:"experiment_id"`
		Stage string `json:"lifecycle_stage"`
	}
	var found struct{ Experiment identified }
	err := r.get(ctx, "experiments/get-by-name", url.Values{"experiment_name": {name}}, &found)
	if hasErrorCode(err, "RESOURCE_DOES_NOT_EXIST") {
		err = r.post(ctx, "experiments/create", object{"name": name}, &found.Experiment)
		if hasErrorCode(err, "RESOURCE_ALREADY_EXISTS") { // another run was quicker
			err = r.get(ctx, "experiments/get-by-name", url.Values{"experiment_name": {name}}, &found)
		}
	}
	if found.Experiment.Stage == deleted {
		return fmt.Errorf("its experiment %q has been deleted: restore it, or choose another log.mlflow.experiment", name)
	}
	r.experimentID = found.Experiment.ID
	return err
}

func (r *remote) findRun(ctx context.Context, id string) (serverRun, error) {
	var reply struct {
		Runs []serverRun
		Run  serverRun
	}
	err := r.post(ctx, "runs/search", object{
		"experiment_ids": []string{r.experimentID}, "filter": fmt.Sprintf("tags.`%s` = %q", idTag, id), "run_view_type": "ALL",
	}, &reply)
	if err != nil {
		return serverRun{}, err
	}
	if i := slices.IndexFunc(reply.Runs, func(run serverRun) bool { return run.Info.Stage != deleted }); i >= 0 {
		return reply.Runs[i], nil
	}
	if len(reply.Runs) > 0 {
		r.replaces = reply.Runs[0].Info.ID
	}
	full, _ := filepath.Abs(string(r.folder)) // at worst the run has no name
	err = r.post(ctx, "runs/create", object{
		"experiment_id": r.experimentID, "run_name": filepath.Base(full),
		"start_time": time.Now().UnixMilli(), "tags": []pair{{idTag, id}},
	}, &reply)
	return reply.Run, err
}

// sendMetrics passes over the steps that the server has, which a run repeats after a crash.
// Their time is the run's own clock, so it does not depend on when they were sent.
func (r *remote) sendMetrics(ctx context.Context) error {
	file, err := r.folder.Open(runfolder.Metrics)
	if err != nil {
		return err
	}
	defer file.Close()
	var batch []metric
	var failure error
	flush := func() {
		if len(batch) > 0 && failure == nil {
			failure = r.post(ctx, "runs/log-batch", object{"run_id": r.id, "metrics": batch}, nil)
		}
		batch = batch[:0]
	}
	err = history.ReadRows(file, r.read, func(row history.Row) bool {
		r.read = row.End()
		r.seconds = max(r.seconds, row.Metrics["seconds"])
		for _, name := range slices.Sorted(maps.Keys(row.Metrics)) {
			key := keyName(row.Split + "/" + name)
			if latest, sent := r.steps[key]; !sent || row.Step > latest {
				batch = append(batch, metric{key, row.Metrics[name], row.Step, r.started + int64(1000*r.seconds)})
			}
			if len(batch) == maxMetrics {
				flush()
			}
		}
		return failure == nil && ctx.Err() == nil
	})
	flush()
	return cmp.Or(failure, err, ctx.Err())
}

var forbidden = regexp.MustCompile(`[^\pL\pN_./ -]`)

// keyName keeps to what MLflow allows in the key of a metric, parameter or tag.
// A name that had to change gets a checksum, so it stays distinct.
func keyName(name string) string {
	const longest = 240
	allowed := fmt.Sprintf("%.*s", longest, forbidden.ReplaceAllString(name, "_"))
	if path.Clean(allowed) != allowed {
		allowed = path.Clean(strings.ReplaceAll(allowed, ".", "_"))
	}
	if allowed != name {
		allowed += fmt.Sprintf(" %08x", crc32.ChecksumIEEE([]byte(name)))
	}
	return allowed
}

var statuses = map[string]string{
	history.Running: "RUNNING", history.Finished: "FINISHED", history.Stopped: "KILLED", history.Failed: "FAILED",
}

func (r *remote) sendState(ctx context.Context, state string) error {
	update := object{"run_id": r.id, "status": statuses[state]}
	if state != history.Running {
		update["end_time"] = time.Now().UnixMilli()
	}
	return r.post(ctx, "runs/update", update, nil)
}

// sendPreviews starts with the newest, in case there is no time for them all.
func (r *remote) sendPreviews(ctx context.Context) error {
	for _, name := range slices.Backward(r.folder.List(runfolder.Previews)) {
		if path.Ext(name) == ".png" && !r.previews[name] {
			if err := r.sendFile(ctx, name); err != nil {
				return err
			}
			r.previews[name] = true
		}
	}
	return nil
}

func (r *remote) sendFile(ctx context.Context, name string) error {
	if r.artifacts == "" {
		return nil
	}
	content, err := r.folder.Read(name)
	if errors.Is(err, fs.ErrNotExist) {
		return nil
	} else if err != nil {
		return err
	}
	return r.upload(ctx, r.artifacts+"/"+name, content)
}
