package mlflow

import (
	"context"
	"fmt"
	"slices"
)

// valueLimits are the characters that MLflow's versions allow in a parameter or a tag. A server does not say which is its own.
var valueLimits = []int{6000, 5000, 500, 250}

// maxPairs keeps a batch of the longest values within the limit of 1 MB.
const maxPairs = 25

func truncate(value string, characters int) string { return fmt.Sprintf("%.*s", characters, value) }

// sendSettings cannot change a parameter, so a value that a resumed run has changed becomes a tag.
func (r *remote) sendSettings(ctx context.Context, run serverRun) error {
	settings, err := r.folder.Settings()
	if err != nil {
		return err
	}
	find := func(pairs []pair, key string) int {
		return slices.IndexFunc(pairs, func(p pair) bool { return p.Key == key })
	}
	news := map[string][]pair{}
	for _, s := range settings {
		key, tag := keyName(s.Key), keyName("changed."+s.Key)
		i := find(run.Data.Params, key)
		unchanged := func(limit int) bool { return run.Data.Params[i].Value == truncate(s.Value, limit) }
		if i < 0 {
			news["params"] = append(news["params"], pair{key, s.Value})
		} else if !slices.ContainsFunc(valueLimits, unchanged) || find(run.Data.Tags, tag) >= 0 {
			news["tags"] = append(news["tags"], pair{tag, s.Value})
		}
	}
	for kind, pairs := range news {
		for batch := range slices.Chunk(pairs, maxPairs) {
			if err := r.sendPairs(ctx, kind, batch); err != nil {
				return err
			}
		}
	}
	return nil
}

// sendPairs truncates the values further each time that the server refuses them.
func (r *remote) sendPairs(ctx context.Context, kind string, batch []pair) (err error) {
	for _, limit := range valueLimits {
		shorter := slices.Clone(batch)
		for i := range shorter {
			shorter[i].Value = truncate(shorter[i].Value, limit)
		}
		if err != nil && slices.Equal(shorter, batch) {
			continue
		}
		batch = shorter
		err = r.post(ctx, "runs/log-batch", object{"run_id": r.id, kind: batch}, nil)
		if !hasErrorCode(err, "INVALID_PARAMETER_VALUE") {
			break
		}
	}
	return err
}
