package kernel

// A Variant is the kernels that one kind of processor runs. Tests go through them all, to report those that they cannot run.
type Variant struct {
	Name  string
	Needs string // what it takes to run it
	Set   *Set   // nil where that is lacking
}

// Variants lists those of every architecture, fastest first. The last is the portable one.
func Variants() []Variant {
	here := map[string]*Set{}
	for _, set := range Available() {
		plain := *set
		plain.bf16 = nil
		here[set.Name] = &plain
		if set.HasBF16() {
			here[set.Name+"-bf16"] = set
		}
	}
	const assembly = ", and a build without the purego tag"
	all := []Variant{
		{Name: "avx512-bf16", Needs: "an amd64 processor with AVX-512 and AVX512-BF16" + assembly},
		{Name: "avx512", Needs: "an amd64 processor with AVX-512 F, DQ, VL and BW" + assembly},
		{Name: "avx2", Needs: "an amd64 processor with AVX2 and FMA" + assembly},
		{Name: "neon", Needs: "an arm64 processor" + assembly},
		{Name: portable.Name},
	}
	for i := range all {
		all[i].Set = here[all[i].Name]
	}
	return all
}
