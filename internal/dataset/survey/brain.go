package survey

import (
	"slices"
	"strings"

	"github.com/stipple-ml/stipple/internal/config"
	"github.com/stipple-ml/stipple/internal/dataset/classtable"
)

// brainIDs has QuickNAT's 32 structures (Roy et al., 2019), as two atlases number them.
var brainIDs = map[string][]config.Label{
	"freesurfer": {
		2, 3, 4, 5, 7, 8, 10, 11, 12, 13, 14, 15, 16, 17, 18, 24, 26, 28, 41, 42, 43, 44, 46, 47, 49, 50, 51, 52, 53, 54, 58, 60,
	},
	"neuromorphometrics": {
		45, 211, 52, 50, 41, 39, 60, 37, 58, 56, 4, 11, 35, 48, 32, 46, 30, 62, 44, 210, 51, 49,
		40, 38, 59, 36, 57, 55, 47, 31, 23, 61,
	},
}

func brainRows(ids []config.Label) []classtable.Row {
	const first = `white_matter cortex lateral_ventricle inferior_lateral_ventricle ` +
		`cerebellar_white_matter cerebellar_cortex thalamus caudate putamen pallidum`
	on := func(side, names string) string { return side + strings.ReplaceAll(names, " ", " "+side) }
	names := strings.Fields(strings.Join([]string{
		on("left_", first), "third_ventricle fourth_ventricle brain_stem",
		on("left_", "hippocampus amygdala"), "csf", on("left_", "accumbens ventral_dc"),
		on("right_", first+" hippocampus amygdala accumbens ventral_dc"),
	}, " "))
	rows := []classtable.Row{{Name: "background"}}
	for i, id := range ids {
		rows = append(rows, classtable.Row{Value: id, Name: names[i]})
	}
	if slices.Contains(ids, 210) { // this atlas also has parcels of the cortex, with the even ones on the right
		for id := config.Label(100); id < 210; id += 2 {
			rows = append(rows, classtable.Row{Value: id, Name: "right_cortex"}, classtable.Row{Value: id + 1, Name: "left_cortex"})
		}
	}
	return rows
}
