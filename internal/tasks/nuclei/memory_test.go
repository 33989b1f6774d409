package nuclei

import (
	"errors"
	"strings"
	"testing"

	"github.com/stipple-ml/stipple/internal/base/fault"
	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/testutil/testenv"
)

func TestARegionMustFitInMemory(t *testing.T) {
	c := testenv.Must(config.Parse("test", "{task: nuclei, data: {channels: 3, classes: 3}, predict: {region: 16384}}"))
	s := testenv.Must(configure(c)).(*setup)
	if err := s.checkRegion([]int{1000, 1000}, 1<<30); err != nil {
		t.Error(err)
	}
	err := s.checkRegion([]int{50000, 50000}, 1<<30)
	if !errors.Is(err, fault.ErrInput) || !strings.Contains(err.Error(), "predict.region of 16384 needs at least 16.0 GB") {
		t.Error(err)
	}
}
