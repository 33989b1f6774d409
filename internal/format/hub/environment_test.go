package hub

import (
	"errors"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stipple-ml/stipple/internal/base/fault"
	. "github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestEachVariableOverridesTheLast(t *testing.T) {
	isolate(t)
	home := t.TempDir()
	for name, value := range map[string]string{"HOME": home, "USERPROFILE": home, "XDG_CACHE_HOME": "", "HF_HOME": ""} {
		t.Setenv(name, value)
	}
	Check(os.WriteFile(filepath.Join(home, "token"), []byte("saved\n"), 0o600))
	for _, step := range []struct{ name, value, cache, token string }{
		{"HF_HOME", "", ".cache/huggingface/hub", ""},
		{"XDG_CACHE_HOME", "$HOME/x", "x/huggingface/hub", ""},
		{"HF_HOME", "~", "hub", "saved"},
		{"HF_HUB_CACHE", "~/models", "models", "saved"},
		{"HF_TOKEN", "given", "models", "given"},
		{"HF_HUB_DISABLE_IMPLICIT_TOKEN", "1", "models", ""},
	} {
		t.Setenv(step.name, step.value)
		if c := Must(fromEnvironment()); c.cache != filepath.Join(home, step.cache) || c.token != step.token {
			t.Errorf("with %s: cache %s, token %q", step.name, c.cache, c.token)
		}
	}
	t.Setenv("HF_HUB_DOWNLOAD_TIMEOUT", "300")
	if c := Must(fromEnvironment()); c.etagTimeout != 10*time.Second || c.downloadTimeout != 5*time.Minute {
		t.Error(c.etagTimeout, c.downloadTimeout)
	}
	t.Setenv("HF_ENDPOINT", "no scheme")
	if _, err := fromEnvironment(); !errors.Is(err, fault.ErrInput) {
		t.Error(err)
	}
}
